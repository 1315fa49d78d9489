package gate

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"zoneroller/internal/reason"
)

const secretURL = "https://user:s3cret@health.test/s3cret?token=s3cret"

type transport func(*http.Request) (*http.Response, error)

func (f transport) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func answer(status int, body string) transport {
	return func(*http.Request) (*http.Response, error) {
		header := http.Header{"Location": {"/login"}}
		return &http.Response{StatusCode: status, Header: header, Body: io.NopCloser(strings.NewReader(body))}, nil
	}
}

func result(kind, value string) transport {
	return answer(200, fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, kind, value))
}

func vector(values ...string) transport {
	for i, value := range values {
		values[i] = fmt.Sprintf(`{"metric":{},"value":[1,%q]}`, value)
	}
	return result("vector", "["+strings.Join(values, ",")+"]")
}

// expect checks that the gates are closed with this cause, or open when it is empty.
func expect(t *testing.T, httpURL, prometheusURL, query string, via transport, cause string) {
	t.Helper()
	gates, err := New(httpURL, prometheusURL, query, via)
	if err != nil {
		t.Fatal(err)
	}
	got := gates.Check(t.Context())
	if got.Holds() != (cause != "") || !strings.Contains(got.Message, cause) {
		t.Errorf("%s: got %q, want %q", query, got, cause)
	}
	if got.Holds() && (got.Code != reason.GateClosed || got.Remedy == "" || strings.Contains(got.String(), "s3cret")) {
		t.Errorf("%s: a bad reason: %#v", query, got)
	}
}

func TestNew(t *testing.T) {
	if gates, err := New("", "", "", nil); gates != nil || err != nil || gates.Check(t.Context()).Holds() {
		t.Errorf("with no gate: %v, %v", gates, err)
	}
	for _, c := range [][3]string{{"s3cret", "", ""}, {"", "http://s3cret%zz", "up"}, {"", secretURL, ""}, {"", "", "up"}} {
		if _, err := New(c[0], c[1], c[2], nil); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestHTTPGate(t *testing.T) {
	expect(t, secretURL, "", "", answer(204, ""), "")
	expect(t, secretURL, "", "", answer(503, "s3cret"), "health.test is closed: it answered 503")
	expect(t, secretURL, "", "", answer(302, ""), "it answered 302")
}

func TestQueryGate(t *testing.T) {
	for _, c := range []struct {
		query string
		via   transport
		cause string
	}{
		{"lag < 10", vector("0"), ""},
		{"lag < 10", vector(), "no data"},
		{"lag < bool 10", vector("1", "1"), ""},
		{"lag < bool 10", vector("1", "0"), "returned 0"},
		{"lag < bool 10", vector(), "no data"},
		{"up", vector("0"), "returned 0"},
		{"a / b != 1", vector("NaN"), "NaN"},
		{"scalar(up)", result("scalar", `[1,"1"]`), ""},
		{"scalar(up)", result("scalar", `[1,"0"]`), "returned 0"},
		{"up[5m]", result("matrix", "[]"), "instant vector"},
		{`rate%d{a="b&c"}`, vector(), `rate%d{a="b&c"}`},
		{"up", answer(200, `{"status":"success","warnings":["partial"],"data":{"resultType":"scalar","result":[1,"1"]}}`), "warnings"},
		{"up{", answer(400, `{"status":"error","errorType":"bad_data","error":"parse error"}`), "parse error"},
		{"up", answer(422, `{"status":"error","errorType":"execution","error":"s3cret"}`), "execution"},
		{"up", answer(401, "s3cret"), "401"},
		{"up", answer(200, "<html>s3cret"), "bad_response"},
	} {
		expect(t, "", secretURL, c.query, c.via, c.cause)
	}
}

func TestLargeAnswersAreCapped(t *testing.T) {
	expect(t, "", secretURL, "up", vector(slices.Repeat([]string{"1"}, 50_000)...), "larger than 1 MiB")
	long := strings.Repeat("x", 100_000)
	for _, fields := range []string{`"errorType":"bad_data","error":"` + long + `"`, `"errorType":"` + long + `"`} {
		gates, _ := New("", secretURL, "up", answer(400, `{"status":"error",`+fields+`}`))
		if got := gates.Check(t.Context()); !strings.Contains(got.Message, "xxx") || len(got.Message) > 400 {
			t.Errorf("the reason has %d bytes: %.100s", len(got.Message), got.Message)
		}
	}
}

func TestBothGatesAreAskedWithTheirCredentials(t *testing.T) {
	const query = `lag{db="a&b"} < bool 10`
	var asked []string
	expect(t, secretURL, "https://user:s3cret@prom.test/prefix", query, func(r *http.Request) (*http.Response, error) {
		_, password, _ := r.BasicAuth()
		asked = append(asked, r.URL.Path, password, r.FormValue("query"))
		return vector("0")(r)
	}, "returned 0")
	if got, want := strings.Join(asked, "|"), "/s3cret|s3cret||/prefix/api/v1/query|s3cret|"+query; got != want {
		t.Errorf("asked %s, want %s", got, want)
	}
}

func TestNoAnswerClosesTheGate(t *testing.T) {
	refuse := func(*http.Request) (*http.Response, error) {
		return nil, &net.OpError{Op: "dial s3cret", Err: syscall.ECONNREFUSED}
	}
	hang := func(r *http.Request) (*http.Response, error) {
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		for cause, via := range map[string]transport{"refused the connection": refuse, "in time": hang} {
			expect(t, secretURL, "", "", via, cause)
			expect(t, "", secretURL, "up", via, cause)
		}
		if waited := time.Since(start); waited != 20*time.Second {
			t.Errorf("two hanging checks took %v of virtual time", waited)
		}
	})
}

func TestFilters(t *testing.T) {
	for query, want := range map[string]bool{
		`lag<10`: true,
		`max by (db) (lag{kind="bool"}) <= 10 # not bool`: true,
		`(lag < 10) and (errors == 0)`:                    true,
		`sum(lag > bool 10) == 0`:                         true,
		`(lag > bool 10) == 0`:                            true,
		`bool_lag < bool_limit`:                           true,
		`(sum(errors) or vector(0)) == 0`:                 true,
		`sum(errors) or vector(0) == 0`:                   false,
		`lag < BOOL 10`:                                   false,
		"lag <\n bool 10":                                 false,
		`lag < bool 10 and up == 1`:                       false,
		`min(lag < bool 10)`:                              false,
		`up{job!="a>b}"}`:                                 false,
		`count(up == 1) - 3`:                              false,
		`(lag < 10) * up`:                                 false,
		`up * (lag < 10)`:                                 false,
		`(up == 1) or on() vector(0)`:                     false,
		`up # > 0`:                                        false,
		`))`:                                              false,
	} {
		if parseExpression(query).filters() != want {
			t.Errorf("%s: want %v", query, want)
		}
	}
}

func TestAFilterHasToHoldForEverySeries(t *testing.T) {
	replicas := func(verdicts ...string) transport {
		return func(r *http.Request) (*http.Response, error) {
			if r.FormValue("query") == "lag < bool 10" {
				return vector(verdicts...)(r)
			}
			return result("vector", `[{"metric":{"pod":"db-1"},"value":[1,"0"]}]`)(r)
		}
	}
	expect(t, "", secretURL, "lag < 10", replicas("1", "1"), "")
	expect(t, "", secretURL, "lag < 10", replicas("1", "0"), "only some of its series")
}

func TestConditions(t *testing.T) {
	for query, want := range map[string][]string{
		`lag{a="x} < y"}<10 # or not`:       {`lag{a="x} < y"}< bool 10`},
		`rate(errors[5m:1m]) <= on(pod) x`:  {`rate(errors[5m:1m]) <= bool on(pod) x`},
		`(0 < lag < 10)`:                    {`0 < bool lag`, `0 < lag < bool 10`},
		"lag < 10 # a\nAND on(pod) up == 1": {`lag < bool 10`, `up == bool 1`},
		`lag < 10 and on(pod) replica`:      {`lag < bool 10`},
		`lag < 10 or on() absent(lag)`:      {`(lag < bool 10) unless on() (absent(lag))`},
		`lag < 10 unless on(pod) draining`:  {`(lag < bool 10) unless on(pod) (draining)`},
		`up unless on(pod) lag > 10`:        {`((up) and on(pod) (lag > 10)) * 0`},
		`count(lag < 10) >= 2`:              {`count(lag < 10) >= bool 2`},
		`lag < bool 10`:                     nil,
		`min(up)`:                           nil,
		`) or (`:                            nil,
	} {
		if got := parseExpression(query).conditions(); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", query, got, want)
		}
	}
}
