package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/api"
	prometheus "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"
	"github.com/samber/lo"

	"zoneroller/internal/reason"
	"zoneroller/internal/settings/endpoint"
)

// queryGate is open while its query returns at least one sample, and every sample is true.
// NaN is never true, and zero is true only when it has passed a filter. A series that a filter drops is false.
type queryGate struct {
	api     prometheus.API
	host    string
	query   string
	filters bool
	// conditions show the series that its filters drop.
	conditions []string
}

func newQueryGate(transport http.RoundTripper, address, query string) (queryGate, error) {
	target, err := endpoint.Parse(address)
	if err != nil {
		return queryGate{}, err
	}
	connection, err := api.NewClient(api.Config{Address: address, Client: endpoint.Client(capped{transport})})
	if err != nil {
		return queryGate{}, err
	}
	e := parseExpression(query)
	return queryGate{prometheus.NewAPI(connection), target.Host, query, e.filters(), e.conditions()}, nil
}

func (g queryGate) check(ctx context.Context) reason.Reason {
	samples, closed := g.ask(ctx, g.query)
	if closed = cmp.Or(closed, g.judge(lo.Map(samples, func(s *model.Sample, _ int) model.SampleValue { return s.Value }))); closed.Holds() {
		return closed
	}
	if len(g.conditions) == 1 && g.filters && len(samples[0].Metric) == 0 {
		return reason.Reason{} // an aggregate has one series, and that has passed
	}
	for _, condition := range g.conditions {
		if samples, closed = g.ask(ctx, condition); closed.Holds() {
			return closed
		}
		if slices.ContainsFunc(samples, func(s *model.Sample) bool { return s.Value != 1 }) {
			return g.closed("it is true of only some of its series").
				Fix("the roll goes on once it is true of all; %#q gives 0 for the others. If some are enough, count them, as in count(lag < 10) >= 2", condition)
		}
	}
	return reason.Reason{}
}

func (g queryGate) ask(ctx context.Context, query string) (model.Vector, reason.Reason) {
	// The zero time leaves "now" to Prometheus's own clock.
	result, warnings, _, err := g.api.Query(ctx, query, time.Time{})
	if err != nil {
		return nil, g.failed(err)
	}
	if len(warnings) > 0 {
		return nil, g.closed("the answer came with warnings, so data may be missing").Fix("run the query in Prometheus to see them")
	}
	switch result := result.(type) {
	case *model.Scalar:
		return model.Vector{{Value: result.Value}}, reason.Reason{}
	case model.Vector:
		return result, reason.Reason{}
	default:
		return nil, g.closed("its result is not an instant vector or a scalar").Fix("correct ROLLER_GATE_QUERY")
	}
}

func (g queryGate) judge(values []model.SampleValue) reason.Reason {
	const remedy = "the roll goes on once the query is true; if all is healthy, check ROLLER_GATE_QUERY in Prometheus"
	switch {
	case len(values) == 0:
		return g.closed("it returned no data").Fix(remedy)
	case slices.ContainsFunc(values, func(v model.SampleValue) bool { return math.IsNaN(float64(v)) }):
		return g.closed("it returned NaN").Fix(remedy)
	case !g.filters && slices.Contains(values, 0):
		return g.closed("it returned 0").Fix(remedy)
	default:
		return reason.Reason{}
	}
}

// failed quotes Prometheus only where its text is the same every time, and only the start, since reasons are stored.
func (g queryGate) failed(err error) reason.Reason {
	var (
		answer  *prometheus.Error
		network net.Error
		tooLong *http.MaxBytesError
	)
	cause := "its answer could not be read"
	switch {
	case errors.As(err, &tooLong):
		return g.closed("its answer is larger than 1 MiB").Fix("aggregate ROLLER_GATE_QUERY, with max or min for instance")
	case errors.As(err, &answer) && answer.Type == prometheus.ErrBadData:
		return g.closed(fmt.Sprintf("Prometheus refused it with %.200q", answer.Msg)).Fix("correct ROLLER_GATE_QUERY")
	case errors.As(err, &answer) && (answer.Type == prometheus.ErrClient || answer.Type == prometheus.ErrServer):
		cause = fmt.Sprintf("it answered %.200q", answer.Msg)
	case errors.As(err, &answer):
		cause = fmt.Sprintf("it answered with an error of type %.200q", answer.Type)
	case errors.As(err, &network):
		cause = endpoint.Cause(err)
	}
	return g.closed(fmt.Sprintf("asking Prometheus at %s failed: %s", g.host, cause)).
		Fix("check Prometheus, ROLLER_GATE_PROMETHEUS_URL, and that the roller's pod can reach it")
}

func (g queryGate) closed(cause string) reason.Reason {
	return reason.GateClosed.Because("the PromQL gate %#q is closed: %s", g.query, cause)
}

// capped keeps a query that matches every series from filling the roller's memory.
type capped struct{ next http.RoundTripper }

func (c capped) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := cmp.Or(c.next, http.DefaultTransport).RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 1<<20)
	}
	return response, err
}
