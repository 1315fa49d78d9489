package scripts

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"

	"zoneroller/test/account"
	"zoneroller/test/world"
)

// stage is the world of one script.
type stage struct {
	*world.World
	groups  map[string]*world.Group
	service *world.Replica
	running *world.Running
	grant   func()
}

type verb = func(ts *testscript.TestScript, negated bool, args []string)

func (s *stage) verbs() map[string]verb {
	all := map[string]func(*testscript.TestScript, []string){
		// exits CODE zoneroller ARGS... runs a command to its end. "zoneroller ARGS..." expects 0.
		"exits":      func(ts *testscript.TestScript, args []string) { expect(ts, args[0], s.Command(args[2:]...)) },
		"zoneroller": func(ts *testscript.TestScript, args []string) { expect(ts, "0", s.Command(args...)) },
		// background zoneroller ARGS... starts one, and "ends CODE" waits for it.
		"background": func(_ *testscript.TestScript, args []string) { s.running = s.Background(args[1:]...) },
		"interrupt":  func(*testscript.TestScript, []string) { s.running.Interrupt() },
		"crash":      func(*testscript.TestScript, []string) { s.running.Kill() },
		"ends":       func(ts *testscript.TestScript, args []string) { expect(ts, args[0], s.running.Wait()) },
		// set NAME=VALUE... changes the environment of the commands and services that start later.
		"set": s.set,
		// unset NAME... takes variables away again.
		"unset": func(_ *testscript.TestScript, names []string) { s.Env = lo.OmitByKeys(s.Env, names) },

		"group":       s.group,
		"deployment":  s.deployment,
		"statefulset": func(_ *testscript.TestScript, args []string) { s.StatefulSet(args[0], zones(args[1])); s.Settle() },
		// budget APP N allows N of its pods to be unavailable.
		"budget": func(_ *testscript.TestScript, args []string) {
			s.MaxUnavailable(args[0], args[1])
			s.Sleep(time.Second)
		},
		"release": s.release,
		// deny VERB RESOURCE takes a right away until "grant".
		"deny":  func(_ *testscript.TestScript, args []string) { s.grant = s.Deny(args[0], args[1]) },
		"grant": func(*testscript.TestScript, []string) { s.grant() },
		// service start, stop or kill.
		"service": s.operate,

		"sleep": func(_ *testscript.TestScript, args []string) { s.Sleep(lo.Must(time.ParseDuration(args[0]))) },
		// says WORDS... waits for a line of the service's log.
		"says":     func(_ *testscript.TestScript, args []string) { s.Says(args...) },
		"eviction": s.awaitEviction,
		// finish waits until all is rolled and returned.
		"finish": func(*testscript.TestScript, []string) { s.Finish() },
		// world NAME=N... checks the counts in facts as they are now.
		"world": s.check,
	}
	return lo.MapValues(all, func(do func(*testscript.TestScript, []string), name string) verb {
		return func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			do(ts, args)
		}
	})
}

// generated is the part of a pod's name that depends on all that the API server has done before.
var generated = regexp.MustCompile(`-[0-9a-f]{9}-\d{5}\b`)

func expect(ts *testscript.TestScript, code string, result world.Result) {
	names := lo.Uniq(generated.FindAllString(result.Stdout, -1))
	lo.Must(io.WriteString(ts.Stdout(), generated.ReplaceAllStringFunc(result.Stdout, func(name string) string {
		return fmt.Sprintf("-5d8f7c9b6-%05d", slices.Index(names, name)+1)
	})))
	lo.Must(io.WriteString(ts.Stderr(), result.Stderr))
	if strconv.Itoa(result.Code) != code {
		ts.Fatalf("it exits with %d, not %s", result.Code, code)
	}
}

func (s *stage) set(_ *testscript.TestScript, args []string) {
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		s.Env[name] = value
	}
}

// zones takes their last letters, such as "abc".
func zones(letters string) []string {
	return lo.Map(strings.Split(letters, ""), func(letter string, _ int) string { return account.Region + letter })
}

// group NAME ZONES adds an Auto Scaling group with a node for each letter. $INSTANCE_N is the ID of the Nth instance.
func (s *stage) group(ts *testscript.TestScript, args []string) {
	s.groups[args[0]] = s.Group(args[0], zones(args[1])...)
	s.Settle()
	for n, instance := range s.AWS.Instances() {
		ts.Setenv(fmt.Sprint("INSTANCE_", n+1), instance.ID)
	}
}

// deployment APP REPLICAS [on=GROUP] [emptydir=NAME] [annotation=KEY] [hold=TIME] [cpu=REQUEST] [starts=DURATION]
func (s *stage) deployment(_ *testscript.TestScript, args []string) {
	options := map[string]func(string) world.Option{
		"on": world.On, "emptydir": world.EmptyDir, "cpu": world.CPU,
		"annotation": func(key string) world.Option { return world.Annotation(key, "true") },
		"hold":       func(until string) world.Option { return world.Annotation("zoneroller/hold-until", until) },
		"starts":     func(d string) world.Option { return world.StartsIn(lo.Must(time.ParseDuration(d))) },
	}
	s.Deployment(args[0], lo.Must(strconv.Atoi(args[1])), lo.Map(args[2:], func(arg string, _ int) world.Option {
		name, value, _ := strings.Cut(arg, "=")
		return options[name](value)
	})...)
	s.Settle()
}

// release GROUP [broken] [type=TYPE] [userdata=TEXT] publishes a version of its template.
func (s *stage) release(ts *testscript.TestScript, args []string) {
	version := s.groups[args[0]].Release()
	for _, arg := range args[1:] {
		switch name, value, _ := strings.Cut(arg, "="); name {
		case "broken":
			version.Broken = true
		case "type":
			version.InstanceType = value
		case "userdata":
			version.UserData = value
		default:
			ts.Fatalf("a version has no %s", name)
		}
	}
}

func (s *stage) operate(_ *testscript.TestScript, args []string) {
	map[string]func(){
		"start": func() { s.service = s.Start(); s.Sleep(time.Second / 2) },
		"stop":  func() { s.service.Stop() },
		"kill":  func() { s.service.Kill() },
	}[args[0]]()
}

func (s *stage) awaitEviction(*testscript.TestScript, []string) {
	before := len(s.Moves)
	s.Await("a pod is evicted", func() bool { return len(s.Moves) > before })
}

func (s *stage) check(ts *testscript.TestScript, args []string) {
	facts := map[string]int{
		"outdated": lo.SumBy(lo.Values(s.groups), func(g *world.Group) int { return len(g.Outdated()) }),
		"launched": s.AWS.Launched, "evictions": len(s.Moves), "cordoned": len(s.Cordoned()),
		"leftovers": len(s.Leftovers()), "unready": len(s.Missing()),
	}
	for _, arg := range args {
		name, _, _ := strings.Cut(arg, "=")
		if n, known := facts[name]; !known || arg != fmt.Sprintf("%s=%d", name, n) {
			ts.Fatalf("want %s, but the world has %v, and the leftovers %v", arg, facts, s.Leftovers())
		}
	}
}
