package httpcall

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// No wait is as long as the Unix time of 2001, so a number's size tells its unit.
const (
	unixSecondsFrom = 1e9
	unixMillisFrom  = 1e12
)

// Rule is one item of on_response.
type Rule struct {
	When  *pipeline.Expression `key:"when" required:"true" vars:"status,headers,body" doc:"A condition on status, headers and body."`
	Do    string               `key:"do" required:"true" enum:"retry,wait,skip,fail,accept" doc:"What to do when it holds."`
	Until *pipeline.Expression `key:"until" vars:"status,headers,body" doc:"When a wait ends: seconds from now, a Unix time or a timestamp. Default: Retry-After."`
}

var verdicts = map[string]httpclient.Verdict{"retry": httpclient.Retry, "wait": httpclient.Wait, "fail": httpclient.Fail}

func (r Rule) check(at pipeline.At) error {
	if r.Until != nil && r.Do != "wait" {
		return at.Key("until").Errorf("until goes only with do: wait")
	}
	return nil
}

// apply reports whether the rule matches. If so, it accepts the reply, marks it as
// skipped, or returns the error that the rule makes of it.
func (r Rule) apply(env pipeline.Env, resp *Response) (matched bool, err error) {
	holds, err := resp.Test(env, r.When)
	if err != nil || !holds.Bool() {
		return false, err
	}
	if r.Do == "skip" || r.Do == "accept" {
		resp.Skipped = r.Do == "skip"
		return true, nil
	}
	var until time.Time
	if r.Until != nil {
		value, err := resp.Eval(env, r.Until)
		if err != nil {
			return true, err
		}
		var ok bool
		if until, ok = moment(value, time.Now()); !ok {
			return true, resp.Unusable(httpclient.Fail, fmt.Sprintf("until is %s, which is neither a time nor a number of seconds", resp.Show(value)))
		}
	}
	return true, resp.Reject(verdicts[r.Do], until)
}

// moment reads the ways in which APIs say when to come back. Null is the zero time.
func moment(value record.Value, now time.Time) (time.Time, bool) {
	if value.IsNull() {
		return time.Time{}, true
	}
	if value.IsTime() {
		return value.Time(), true
	}
	text := value.String()
	if number, err := strconv.ParseFloat(text, 64); err == nil && !math.IsNaN(number) {
		if number >= unixMillisFrom {
			number /= 1000
		}
		if number >= unixSecondsFrom {
			now = time.Unix(0, 0)
		}
		return now.Add(httpclient.Seconds(number)), true
	}
	if wait, err := time.ParseDuration(text); err == nil {
		return now.Add(wait), true
	}
	if at, err := time.Parse(time.RFC3339, text); err == nil {
		return at, true
	}
	at, err := http.ParseTime(text)
	return at, err == nil
}
