package settings

import (
	"errors"
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/samber/lo"
	"github.com/xhit/go-str2duration/v2"
	"k8s.io/apimachinery/pkg/labels"
)

// Surge is a number of replacements, or a percentage of a group.
type Surge struct {
	amount  int
	percent bool
}

// Of is the surge for a group of this size: rounded up, and at least 1, since a roll that borrows nothing takes one node at a time.
func (s Surge) Of(size int) int {
	if s.percent {
		return max(1, (size*s.amount+99)/100)
	}
	return max(1, s.amount)
}

// None reports whether nothing may be borrowed, so that a node goes before its replacement comes.
func (s Surge) None() bool { return s.amount == 0 }

func (s Surge) String() string {
	return strconv.Itoa(s.amount) + lo.Ternary(s.percent, "%", "")
}

// UnmarshalText reads "3" or "10%".
func (s *Surge) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	amount, err := parseInt(strings.TrimSpace(digits))
	if err != nil || amount < 0 || (percent && amount > 100) {
		return errors.New("expected a whole number from 0 up, or a whole percentage from 0% to 100%")
	}
	*s = Surge{amount, percent}
	return nil
}

// LogFormat is how log lines are written.
type LogFormat string

// The log formats.
const (
	JSON    LogFormat = "json"
	Console LogFormat = "console"
)

// Approval says who lets a new revision roll.
type Approval string

// The kinds of approval.
const (
	Auto   Approval = "auto"
	Manual Approval = "manual"
)

// parsers replace the library's own, so that every error says what is expected.
func parsers() map[reflect.Type]env.ParserFunc {
	all := map[reflect.Type]env.ParserFunc{}
	register(all, parseBool)
	register(all, parseInt)
	register(all, parseDuration)
	register(all, parseTags)
	register(all, parseSelector)
	register(all, either(JSON, Console))
	register(all, either(Auto, Manual))
	register(all, func(text string) ([]string, error) { return splitList(text), nil })
	return all
}

func register[T any](all map[reflect.Type]env.ParserFunc, parse func(string) (T, error)) {
	all[reflect.TypeFor[T]()] = func(text string) (any, error) { return parse(text) }
}

func either[T ~string](a, b T) func(string) (T, error) {
	return func(text string) (T, error) {
		if value := T(strings.ToLower(text)); value == a || value == b {
			return value, nil
		}
		return "", fmt.Errorf("expected %s or %s", a, b)
	}
}

func parseBool(text string) (bool, error) {
	value, err := strconv.ParseBool(strings.ToLower(text))
	if err != nil {
		return false, errors.New("expected true or false")
	}
	return value, nil
}

func parseInt(text string) (int, error) {
	value, err := strconv.ParseInt(text, 10, 32)
	if err != nil {
		return 0, errors.New("expected a whole number")
	}
	return int(value), nil
}

func parseDuration(text string) (time.Duration, error) {
	value, err := str2duration.ParseDuration(text)
	if err != nil || value < 0 {
		return 0, errors.New("expected a duration with a unit and no minus sign, such as 90s, 15m, 1h30m or 30d")
	}
	return value, nil
}

func parseSelector(text string) (labels.Selector, error) {
	selector, err := labels.Parse(strings.Trim(text, ", \t\r\n"))
	if err != nil {
		return nil, fmt.Errorf("expected a label selector such as app=runner: %w", err)
	}
	if selector.Empty() {
		// An empty selector would match every pod.
		return labels.Nothing(), nil
	}
	return selector, nil
}

func parseTags(text string) (map[string]string, error) {
	tags := map[string]string{}
	for _, item := range splitList(text) {
		key, value, hasValue := strings.Cut(item, "=")
		key, value = strings.TrimSpace(key), strings.TrimSpace(value)
		if key == "" {
			return nil, fmt.Errorf("expected key or key=value, but %q has no key", item)
		}
		if hasValue && value == "" {
			return nil, fmt.Errorf("expected a value after %q; to select every group that has the tag, leave the = out", item)
		}
		if earlier, seen := tags[key]; seen && earlier != value {
			return nil, fmt.Errorf("expected one value for %q, because a group must have all the tags", key)
		}
		tags[key] = value
	}
	return tags, nil
}

// splitList does not split at spaces, which names of Auto Scaling groups and tags may contain.
func splitList(text string) []string {
	items := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
	return lo.Uniq(lo.Compact(lo.Map(items, func(item string, _ int) string { return strings.TrimSpace(item) })))
}
