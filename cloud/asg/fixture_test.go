package asg

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/aws/aws-sdk-go-v2/aws"

	"zoneroller/cloud"
)

const (
	general cloud.GroupID = "asg/general"

	describeGroups     = "DescribeAutoScalingGroups"
	describeVersions   = "DescribeLaunchTemplateVersions"
	describeInstances  = "DescribeInstances"
	describeRefreshes  = "DescribeInstanceRefreshes"
	describeActivities = "DescribeScalingActivities"
	describeTypes      = "DescribeInstanceTypes"
	describeSubnets    = "DescribeSubnets"
	describeStatus     = "DescribeInstanceStatus"
	describeStacks     = "DescribeStacks"
	launchInstances    = "LaunchInstances"
)

// reply is a canned answer. With a status of zero, it is lost.
type reply struct {
	status     int
	code, body string
}

func ok(body ...string) reply          { return reply{status: http.StatusOK, body: strings.Join(body, "")} }
func rejected(code, text string) reply { return reply{http.StatusBadRequest, code, text} }
func invalid(text string) reply        { return rejected("ValidationError", text) }
func throttled() reply                 { return rejected("Throttling", "Rate exceeded") }
func denied() reply                    { return reply{http.StatusForbidden, "AccessDenied", "not authorized"} }
func contended() reply                 { return reply{http.StatusInternalServerError, "ResourceContention", "busy"} }
func lost() reply                      { return reply{} }

// fixture is a provider whose real SDK clients talk to canned replies, on virtual time.
type fixture struct {
	*testing.T
	provider *Provider
	// silent is an action that is never answered.
	silent string

	mu       sync.Mutex
	handlers map[string]func(url.Values) reply
	requests map[string][]url.Values
	observed map[string]int
}

func run(t *testing.T, name string, test func(*fixture)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			f := &fixture{T: t, handlers: map[string]func(url.Values) reply{}, requests: map[string][]url.Values{}, observed: map[string]int{}}
			f.start(Selection{Names: []string{"general"}})
			f.on(describeGroups, groups())
			f.on(describeTypes, ok())
			f.on(describeStatus, ok())
			f.on(describeRefreshes, ok())
			f.on(describeActivities, ok())
			f.on(describeVersions, version(4, "ami-4"))
			test(f)
		})
	})
}

func (f *fixture) start(selection Selection) {
	config := aws.Config{Region: "us-east-2", BaseEndpoint: new("http://127.0.0.1"), Credentials: aws.AnonymousCredentials{}, HTTPClient: f}
	f.provider = New(config, selection, func(operation string, _ error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.observed[operation]++
	})
}

// on answers an action with each reply in turn, and then keeps to the last.
func (f *fixture) on(action string, replies ...reply) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.handlers[action] = func(url.Values) reply {
		next := replies[0]
		replies = replies[min(1, len(replies)-1):]
		return next
	}
}

func (f *fixture) Do(request *http.Request) (*http.Response, error) {
	if err := request.ParseForm(); err != nil {
		return nil, err
	}
	if request.Form.Get("Action") == f.silent {
		<-request.Context().Done()
		return nil, request.Context().Err()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	action, isEC2 := request.Form.Get("Action"), request.Form.Get("Version") == "2016-11-15"
	f.requests[action] = append(f.requests[action], request.Form)
	if f.handlers[action] == nil {
		f.Errorf("unexpected %s", action)
		return nil, io.EOF
	}
	r := f.handlers[action](request.Form)
	failure := el("Error", el("Code", r.code), el("Message", r.body))
	var body string
	switch {
	case r.status == 0:
		return nil, io.ErrUnexpectedEOF
	case r.code != "" && isEC2:
		body = el("Response", el("Errors", failure))
	case r.code != "":
		body = el("ErrorResponse", failure, el("RequestId", fmt.Sprint(len(f.requests[action]))))
	case isEC2:
		body = el(action+"Response", r.body)
	default:
		body = el(action+"Response", el(action+"Result", r.body))
	}
	return &http.Response{StatusCode: r.status, Header: http.Header{}, Body: io.NopCloser(strings.NewReader(body))}, nil
}

func (f *fixture) must(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) equal(what string, got, want any) {
	f.Helper()
	if !reflect.DeepEqual(got, want) {
		f.Errorf("%s = %+v, want %+v", what, got, want)
	}
}

func (f *fixture) contains(got, want string) {
	f.Helper()
	if !strings.Contains(got, want) {
		f.Errorf("%q does not contain %q", got, want)
	}
}

func (f *fixture) sent(action string, times int) {
	f.Helper()
	f.equal("requests for "+action, len(f.requests[action]), times)
	f.equal("observed attempts at "+action, f.observed[action], times)
}

func (f *fixture) read(also ...cloud.GroupID) []cloud.Group {
	f.Helper()
	groups, err := f.provider.Read(f.Context(), also)
	f.must(err)
	return groups
}

// readAs reads the group "general", described by parts.
func (f *fixture) readAs(parts ...string) cloud.Group {
	f.Helper()
	f.on(describeGroups, groups(group("general", parts...)))
	return f.read()[0]
}

func el(name string, content ...string) string {
	return "<" + name + ">" + strings.Join(content, "") + "</" + name + ">"
}

func member(content ...string) string { return el("member", content...) }

func groups(members ...string) reply { return ok(el("AutoScalingGroups", members...)) }

func group(name string, parts ...string) string {
	return member(el("AutoScalingGroupName", name), strings.Join(parts, ""))
}

func spec(name, version string) string {
	return el("LaunchTemplateId", "lt-"+name) + el("LaunchTemplateName", name) + el("Version", version)
}

func from(version string) string { return el("LaunchTemplate", spec("general", version)) }

func configuration(name string) string { return el("LaunchConfigurationName", name) }

func mixed(distribution string, overrides ...string) string {
	return el("MixedInstancesPolicy", el("InstancesDistribution", distribution),
		el("LaunchTemplate", el("LaunchTemplateSpecification", spec("general", "$Latest")), el("Overrides", overrides...)))
}

func instances(members ...string) string { return el("Instances", members...) }

func inState(id, state string, parts ...string) string {
	return member(el("InstanceId", id), el("LifecycleState", state), strings.Join(parts, ""))
}

func instance(id string, parts ...string) string { return inState(id, "InService", parts...) }

func tags(pairs ...string) string {
	var members []string
	for i := 0; i < len(pairs); i += 2 {
		members = append(members, member(el("Key", pairs[i]), el("Value", pairs[i+1])))
	}
	return el("Tags", members...)
}

func version(number int, image string) reply {
	return ok(el("launchTemplateVersionSet", el("item", el("versionNumber", fmt.Sprint(number)), el("launchTemplateData", el("imageId", image)))))
}

func ec2Instance(parts ...string) reply {
	return ok(el("reservationSet", el("item", el("instancesSet", el("item", el("instanceId", "i-1"), strings.Join(parts, ""))))))
}
