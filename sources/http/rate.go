package httpsource

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// rate is the time between two requests. Even spacing keeps within a server's
// limit wherever its windows begin.
type rate time.Duration

var periods = map[string]string{
	"s": "1s", "sec": "1s", "second": "1s", "m": "1m", "min": "1m", "minute": "1m", "h": "1h", "hour": "1h", "d": "1d", "day": "1d",
}

func (r *rate) UnmarshalText(text []byte) error {
	number, per, _ := strings.Cut(strings.ReplaceAll(string(text), " ", ""), "/")
	if named, ok := periods[per]; ok {
		per = named
	}
	requests, err := strconv.ParseUint(number, 10, 31)
	period, periodErr := record.ParseDuration(per)
	if err != nil || periodErr != nil || requests == 0 || period <= 0 {
		return fmt.Errorf("rate_limit is a whole number of requests and a period, such as 10/s, 600/m or 100/15m, not %q", text)
	}
	*r = rate((period + time.Duration(requests) - 1) / time.Duration(requests))
	return nil
}

// hold makes each request of a call wait for its turn.
func (r rate) hold(env pipeline.Env, req *httpclient.Request) {
	if r == 0 || env.Pace == nil {
		return
	}
	host, permit, begun := strings.ToLower(httpclient.Origin(req.URL)), req.Permit, false
	req.Permit = func(ctx context.Context) error {
		// A call that gave up between a redirect's two requests would never get past the first.
		turn, err := env.Pace(ctx, host, time.Duration(r), begun)
		if begun = true; err == nil && permit != nil {
			err = permit(ctx)
		}
		if err != nil {
			return err
		}
		select {
		case <-time.After(time.Until(turn)):
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
