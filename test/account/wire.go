package account

import (
	"fmt"
	"html"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// Call is one request in AWS's query protocol.
type Call struct {
	Action string
	url.Values
}

// ParseCall reads the body of a request.
func ParseCall(body []byte) (Call, error) {
	values, err := url.ParseQuery(string(body))
	return Call{values.Get("Action"), values}, err
}

// The API versions that stand for the services whose protocol is JSON.
const (
	eksVersion        = "2017-11-01"
	zonalShiftVersion = "2022-10-30"
)

// Service is the IAM prefix of the call's service.
func (c Call) Service() string {
	switch c.Get("Version") {
	case "2016-11-15":
		return "ec2"
	case "2011-06-15":
		return "sts"
	case "2010-05-15":
		return "cloudformation"
	case eksVersion:
		return "eks"
	case zonalShiftVersion:
		return "arc-zonal-shift"
	}
	return "autoscaling"
}

// Writes reports whether the call is meant to change something.
func (c Call) Writes() bool {
	return c.Service() != "sts" && !c.speaksJSON() && !strings.HasPrefix(c.Action, "Describe") && c.Get("DryRun") != "true"
}

func (c Call) speaksJSON() bool { return c.Service() == "eks" || c.Service() == "arc-zonal-shift" }

// list reads prefix.1suffix, prefix.2suffix and so on.
func (c Call) list(prefix, suffix string) (values []string) {
	for n := 1; ; n++ {
		key := prefix + "." + strconv.Itoa(n) + suffix
		if !c.Has(key) {
			return values
		}
		values = append(values, c.Get(key))
	}
}

func (c Call) members(name string) []string { return c.list(name+".member", "") }

func (c Call) number(name string, absent int) int {
	if n, err := strconv.Atoi(c.Get(name)); err == nil {
		return n
	}
	return absent
}

// Error is a refusal by AWS.
type Error struct{ Code, Message string }

func invalid(format string, args ...any) *Error {
	return &Error{"ValidationError", fmt.Sprintf(format, args...)}
}

// Answer carries a call out, and returns the response.
func (a *Account) Answer(c Call) *http.Response {
	body, err := a.dispatch(c)
	switch {
	case err != nil:
		if c.Writes() {
			a.observer.Note("AWS refuses %s: %s", c.Action, err.Message)
		}
		return c.Refuse(http.StatusBadRequest, *err)
	case c.speaksJSON():
		return respond(http.StatusOK, body)
	case c.Service() == "ec2":
		return respond(http.StatusOK, tag(c.Action+"Response", text("requestId", "r"), body))
	}
	return respond(http.StatusOK, tag(c.Action+"Response", tag(c.Action+"Result", body), tag("ResponseMetadata", text("RequestId", "r"))))
}

func (a *Account) dispatch(c Call) (string, *Error) {
	if c.Service() == "sts" {
		return a.sts(c)
	}
	if c.Action == "RunInstances" {
		return "", a.dryRun(c)
	}
	if denial := a.authorize(a.accessOf(c)); denial != nil {
		return "", denial
	}
	switch {
	case c.Service() == "ec2":
		return a.ec2(c)
	case c.Action == "DescribeNodegroup":
		return a.describeNodeGroup(c)
	case c.Action == "DescribeStacks":
		return a.describeStack(c)
	case c.Action == "DescribeStackResource":
		return a.describeStackResource(c)
	case c.Action == "GetManagedResource":
		return a.describeZonalShifts(c)
	}
	return a.autoScaling(c)
}

const role = "arn:aws:sts::111122223333:assumed-role/zoneroller/test"

func (a *Account) sts(c Call) (string, *Error) {
	switch c.Action {
	case "AssumeRoleWithWebIdentity":
		return tag("Credentials", text("AccessKeyId", "test"), text("SecretAccessKey", "test"), text("SessionToken", "test"),
			stamp("Expiration", time.Now().Add(time.Hour))), nil
	case "GetCallerIdentity":
		return text("Account", "111122223333") + text("Arn", role) + text("UserId", "test"), nil
	}
	return "", a.unmodelled(c.Action)
}

func (a *Account) unmodelled(call string) *Error {
	a.observer.Unmodelled(call)
	return &Error{"InvalidAction", call + " is not modelled"}
}

// Throttle is the response of a service whose token bucket is empty.
func (c Call) Throttle() *http.Response {
	if c.Service() == "ec2" {
		return c.Refuse(http.StatusServiceUnavailable, Error{"RequestLimitExceeded", "Request limit exceeded."})
	}
	return c.Refuse(http.StatusBadRequest, Error{"Throttling", "Rate exceeded"})
}

// Refuse words an error as the call's service would.
func (c Call) Refuse(status int, e Error) *http.Response {
	if c.speaksJSON() {
		response := respond(status, toJSON(map[string]string{"message": e.Message}))
		response.Header.Set("X-Amzn-Errortype", e.Code)
		return response
	}
	detail := text("Code", e.Code) + text("Message", e.Message)
	if c.Service() == "ec2" {
		return respond(status, tag("Response", tag("Errors", tag("Error", detail)), text("RequestID", "r")))
	}
	return respond(status, tag("ErrorResponse", tag("Error", text("Type", "Sender"), detail), text("RequestId", "r")))
}

func respond(status int, body string) *http.Response {
	return &http.Response{
		StatusCode: status, ContentLength: int64(len(body)),
		Header: http.Header{"Content-Type": {"text/xml"}}, Body: io.NopCloser(strings.NewReader(body)),
	}
}

func tag(name string, children ...string) string {
	return "<" + name + ">" + strings.Join(children, "") + "</" + name + ">"
}

func text(name, value string) string     { return tag(name, html.EscapeString(value)) }
func integer(name string, n int) string  { return tag(name, strconv.Itoa(n)) }
func boolean(name string, b bool) string { return tag(name, strconv.FormatBool(b)) }
func stamp(name string, t time.Time) string {
	return tag(name, t.UTC().Format("2006-01-02T15:04:05.000Z"))
}

func each[T any](name string, items []T, render func(T) string) string {
	var b strings.Builder
	for _, item := range items {
		b.WriteString(tag(name, render(item)))
	}
	return b.String()
}

// page returns the items that a call asks for, and the NextToken element if more follow.
func page[T any](c Call, items []T, size int) ([]T, string) {
	from := min(c.number("NextToken", 0), len(items))
	if len(items) > from+size {
		return items[from : from+size], integer("NextToken", from+size)
	}
	return items[from:], ""
}
