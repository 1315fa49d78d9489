package settings

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"

	"zoneroller/internal/reason"
)

// Kubernetes sets such variables for a Service whose name is or starts with "roller".
var serviceLink = regexp.MustCompile(
	`^ROLLER_(PORT=|(\w+_)?(SERVICE_HOST=|SERVICE_PORT(_\w+)?=|PORT_\d+_\w+=|PORT=\w+://))`)

var names = sync.OnceValue(func() []string {
	return lo.Map(Variables(), func(v Variable, _ int) string { return v.Name })
})

// unknown never shows a value, since a misspelt name may hold a secret.
func unknown(environment map[string]string) (warnings []string) {
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		if meant := meantBy(name, environment[name]); meant != "" {
			warnings = append(warnings, fmt.Sprintf("%q is not a setting, and holds every roll; did you mean %s?", name, meant))
		}
	}
	return warnings
}

// misspelt holds every roll, because the setting that was meant may be the one that keeps a roll back.
func misspelt(environment map[string]string) reason.Reason {
	for _, name := range slices.Sorted(maps.Keys(environment)) {
		if meant := meantBy(name, environment[name]); meant != "" {
			return reason.MisspeltSetting.Because("%q is not a setting, and may have been meant to keep a roll back", name).
				Fix("correct or remove it; the nearest setting is %s", meant)
		}
	}
	return reason.Reason{}
}

// meantBy returns the nearest setting for a variable that seems to be the roller's but is no setting, and otherwise "".
func meantBy(name, value string) string {
	if !strings.HasPrefix(letters(name), "ROL") || strings.TrimSpace(value) == "" ||
		slices.Contains(names(), name) || serviceLink.MatchString(name+"="+value) {
		return ""
	}
	if meant := nearMiss(name); meant != "" {
		return meant
	}
	if rest, ours := strings.CutPrefix(strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(name)), "ZONE"), prefix); ours {
		return nearest(prefix+rest, names())
	}
	return ""
}

// nearMiss returns the setting that a name is two slips from at most, or "". It finds those whose prefix is misspelt.
func nearMiss(name string) string {
	typed, known := letters(name), names()
	distance := func(setting string) int { return levenshtein.ComputeDistance(typed, letters(setting)) }
	meant := slices.MinFunc(known, func(a, b string) int { return distance(a) - distance(b) })
	slips := 2
	if len(meant) <= len(prefix)+4 {
		slips = 1 // two would turn a short name into any other word
	}
	if distance(meant) > slips {
		return ""
	}
	return meant
}

var separators = strings.NewReplacer("_", "", "-", "", ".", "", ":", "", "/", "", " ", "", "\ufeff", "")

// letters leaves out what does not count as a slip: case, separators, and the product's full name as the prefix.
func letters(name string) string {
	return strings.TrimPrefix(separators.Replace(strings.ToUpper(name)), "ZONE")
}

// nearest prefers a name that contains the wrong one or begins it, since edit distance alone favours short names.
func nearest(wrong string, known []string) string {
	related := lo.Filter(known, func(name string, _ int) bool {
		return strings.Contains(name, strings.TrimPrefix(wrong, prefix)) || strings.HasPrefix(wrong, name)
	})
	return slices.MinFunc(lo.CoalesceSliceOrEmpty(related, known), func(a, b string) int {
		return levenshtein.ComputeDistance(wrong, a) - levenshtein.ComputeDistance(wrong, b)
	})
}

// overrideMeantBy returns the override that a key without their prefix is a near miss of, or "".
func overrideMeantBy(key string) string {
	for _, override := range Overrides() {
		if override.Key != managedTag && Misspells(key, override.Key) {
			return override.Key
		}
	}
	return ""
}

// Misspells reports whether the key of a tag or an annotation is not the one that is meant, but two slips from it at most.
func Misspells(key, meant string) bool {
	if key == meant || !hasRol(key) {
		return false
	}
	typed, meant := letters(key), letters(meant)
	return levenshtein.ComputeDistance(typed, meant) <= 2 || levenshtein.ComputeDistance(typed, "ZONE"+meant) <= 1
}

// hasRol spares most keys the comparison, without allocating: every annotation of every pod is asked about.
func hasRol(key string) bool {
	for ; len(key) >= len("rol"); key = key[1:] {
		if strings.EqualFold(key[:len("rol")], "rol") {
			return true
		}
	}
	return false
}
