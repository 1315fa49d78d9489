package settings

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caarlos0/env/v11"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/labels"

	"zoneroller/internal/operators"
)

const prefix = "ROLLER_"

// Parse reads the environment. An empty value means the default, except where that would lift a restraint unasked.
// The error has one line for each wrong variable.
func Parse(environment map[string]string) (s Settings, warnings []string, err error) {
	r := reading{given: map[string]string{}, wrong: map[string]error{}}
	for name, value := range environment {
		if value = strings.TrimSpace(value); value != "" && strings.HasPrefix(name, prefix) {
			r.given[name] = value
		}
	}
	if err := r.decode(); err != nil {
		return Settings{}, nil, err
	}
	r.checkRestraints(environment)
	r.checkValues()
	r.checkCombinations()
	warnings = append(unknown(environment), r.doubts()...)
	if err := r.report(); err != nil {
		return Settings{}, warnings, err
	}
	s = r.settings()
	s.Hold = misspelt(environment)
	return s, warnings, nil
}

// reading is one Parse under way.
type reading struct {
	variables
	given map[string]string
	wrong map[string]error
}

func (r *reading) decode() error {
	r.WaitForPods = labels.Nothing()
	r.DisposableVolumes = operators.DisposableVolumes()

	err := env.ParseWithOptions(&r.variables, env.Options{Environment: r.given, FuncMap: parsers()})
	r.addVolumes()
	r.EvictsJobs = r.has("ROLLER_JOB_TIMEOUT")
	var all env.AggregateError
	if !errors.As(err, &all) {
		return err
	}
	names := lo.SliceToMap(Variables(), func(v Variable) (string, string) { return v.field, v.Name })
	for _, err := range all.Errors {
		var field env.ParseError
		if !errors.As(err, &field) {
			return err
		}
		r.wrong[names[field.Name]] = field.Err
	}
	return nil
}

// addVolumes takes "+a,b" and "+a,+b" alike.
func (r *reading) addVolumes() {
	adds := strings.HasPrefix(r.given["ROLLER_DISPOSABLE_VOLUMES"], "+")
	r.ScratchRules = adds || !r.has("ROLLER_DISPOSABLE_VOLUMES")
	if adds {
		added := splitList(strings.ReplaceAll(","+strings.Join(r.DisposableVolumes, ","), ",+", ","))
		r.DisposableVolumes = lo.Union(operators.DisposableVolumes(), added)
	}
}

func (r *reading) report() error {
	var errs []error
	for _, v := range Variables() {
		switch err := r.wrong[v.Name]; {
		case err == nil:
		case v.secretURL:
			errs = append(errs, fmt.Errorf("%s (value hidden): %w", v.Name, err))
		default:
			errs = append(errs, fmt.Errorf("%s=%q: %w", v.Name, r.given[v.Name], err))
		}
	}
	return errors.Join(errs...)
}

func (r *reading) settings() Settings {
	s := r.Settings
	if r.has("ROLLER_CHECK_DELAY") && !r.has("ROLLER_INTERVAL") {
		s.Interval = time.Duration(r.CheckDelay) * time.Second
	}
	if slices.Contains(s.NodePools, "*") {
		s.NodePools = []string{"*"}
	}
	s.AgeHold = r.ageHold()
	if s.AgeHold.Holds() {
		s.MaxNodeAge = 0
	}
	s.LeaderElect = s.LeaderElect && s.Kubernetes
	return s
}

func (r *reading) has(name string) bool { return r.given[name] != "" }
