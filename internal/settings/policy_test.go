package settings

import (
	"fmt"
	"strings"
	"testing"
)

func TestSurge(t *testing.T) {
	for _, c := range []struct {
		text       string
		size, want int
	}{{"10%", 0, 1}, {"10%", 10, 1}, {"10%", 11, 2}, {"100%", 7, 7}, {"3", 500, 3}} {
		if got := mustParse(t, vars{"ROLLER_MAX_SURGE": c.text}).MaxSurge.Of(c.size); got != c.want {
			t.Errorf("%s of %d = %d, want %d", c.text, c.size, got, c.want)
		}
	}
}

func TestOverrides(t *testing.T) {
	s := mustParse(t, vars{"ROLLER_MAX_SURGE": "2", "ROLLER_WINDOWS": "Sat", "ROLLER_DELETE_LOCAL_DATA": "true"})
	const inherited = "{2 0 Sat 00:00-24:00 UTC true true }"
	for _, c := range []struct {
		overrides vars
		want      string
		problems  []string
	}{
		{nil, inherited, nil},
		{vars{"managed": "true", "priority": " "}, inherited, nil},
		{vars{"windows": " "}, inherited, []string{"zoneroller/windows is empty", "always"}},
		{vars{"max-surge": "50%", "priority": " -3", "windows": "always", "delete-local-data": "False"}, "{50% -3 always false true }", nil},
		{vars{"launch-instances": "False", "replace-with": " asg/green "}, "{2 0 Sat 00:00-24:00 UTC true false asg/green}", nil},
		{vars{"max_surge": "1"}, inherited, []string{`"zoneroller/max_surge"`, "nearest is zoneroller/max-surge"}},
		{vars{"priority": "high", "delete-local-data": "y"}, inherited, []string{`zoneroller/priority="high"`, `zoneroller/delete-local-data="y"`}},
	} {
		policy, err := s.For(c.overrides)
		if fmt.Sprint(policy) != c.want || (err != nil) != (c.problems != nil) {
			t.Fatalf("%v: got %v, %v; want %s", c.overrides, policy, err, c.want)
		}
		for _, problem := range c.problems {
			if !strings.Contains(err.Error(), problem) {
				t.Errorf("%v does not say %s", err, problem)
			}
		}
	}
}

func TestAKeyThatIsNearlyAnOverrideIsBad(t *testing.T) {
	s := mustParse(t, nil)
	for key, meant := range map[string]string{
		"Zoneroller/windows": "zoneroller/windows", "zoneroller:windows": "zoneroller/windows", " zoneroller/windows": "zoneroller/windows", //nolint:gocritic // the space is the slip
		"ZoneRoller.io/Max_Surge": "zoneroller/max-surge", "zonroller/priority": "zoneroller/priority", "roller-windows": "zoneroller/windows",
		"zoneroller-managed": "", "zoneroller": "", "zoneroller:owner": "", "windows": "", "controller/priority": "", "role": "",
	} {
		if _, err := s.For(nil, key); (err != nil) != (meant != "") || err != nil && !strings.HasSuffix(err.Error(), meant) {
			t.Errorf("%q: got %v, want %q", key, err, meant)
		}
	}
}

func TestNoSurge(t *testing.T) {
	for text, none := range map[string]bool{"0": true, "0%": true, " 0 %\r": true, "1": false, "1%": false, "": false} { //nolint:gocritic // the space is the slip
		byTag, err := mustParse(t, nil).For(vars{"max-surge": text, "lineage": "general"})
		for _, surge := range []Surge{mustParse(t, vars{"ROLLER_MAX_SURGE": text}).MaxSurge, byTag.Surge} {
			if err != nil || surge.None() != none || surge.Of(3) != 1 {
				t.Errorf("%q gives %s, %v", text, surge, err)
			}
		}
	}
}
