package web

import (
	"context"
	"testing"
	"time"
)

func TestAWaitIsAnsweredEarlyWhenTheServerStops(t *testing.T) {
	closing, stop := context.WithCancel(t.Context())
	defer stop()
	state, err := hold(t.Context(), &server{Config: Config{Closing: closing}}, "1h", func(ctx context.Context, wait time.Duration) (string, error) {
		if wait > 0 {
			stop()
			<-ctx.Done()
		}
		return "running", ctx.Err()
	})
	if state != "running" || err != nil {
		t.Fatalf("got %q, %v", state, err)
	}
}
