package fake

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/gridnode/gridnode/test/harness"
)

// Step is the body of an http job: its place in a series.
type Step struct {
	Series string `json:"series"`
	Number int    `json:"number"`
}

// Call is one run of an http job.
type Call struct {
	Step
	JobID, Node string
	Attempt     int
	Fence       uint64
}

// Recorder is the receiving end of http jobs.
type Recorder struct {
	service[Call]
}

// NewRecorder starts a recorder that lasts as long as the test.
func NewRecorder(t harness.T) *Recorder {
	recorder := &Recorder{}
	recorder.listen(t, recorder.serve)
	return recorder
}

// Job returns an http job that calls the recorder. Its series is its partition code.
func (rec *Recorder) Job(series string, number int) harness.Submission {
	return harness.Submission{Kind: "http", Code: series, Payload: map[string]any{"url": rec.URL, "body": Step{series, number}}}
}

func (rec *Recorder) serve(w http.ResponseWriter, r *http.Request) {
	call := Call{JobID: r.Header.Get("Gridnode-Job-Id"), Node: r.Header.Get("Gridnode-Node")}
	var attemptErr, fenceErr error
	call.Attempt, attemptErr = strconv.Atoi(r.Header.Get("Gridnode-Attempt"))
	call.Fence, fenceErr = strconv.ParseUint(r.Header.Get("Gridnode-Fence"), 10, 64)
	// The server notices a dead sender only once the body has been read to its end.
	body, readErr := io.ReadAll(r.Body)
	if err := errors.Join(attemptErr, fenceErr, readErr, json.Unmarshal(body, &call.Step)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	rec.admit(r, call)
}

// Series returns the calls of each series, in the order of arrival.
func (rec *Recorder) Series() map[string][]Call {
	series := map[string][]Call{}
	for _, call := range rec.Requests() {
		series[call.Series] = append(series[call.Series], call)
	}
	return series
}

// CheckOrder returns an error unless the calls are the steps 0 to steps-1, in
// order and under growing fences, with at most maxRepeats reruns among them.
func CheckOrder(calls []Call, steps, maxRepeats int) error {
	next, repeats, last := 0, 0, 0
	for i, call := range calls {
		switch {
		case call.Number == next:
			next++
		case call.Number == next-1 && call.JobID == calls[i-1].JobID:
			repeats, last = repeats+1, i
		default:
			return fmt.Errorf("%+v came when step %d was due", call, next)
		}
		if i > 0 && call.Fence <= calls[i-1].Fence {
			return fmt.Errorf("the fence did not grow from %+v to %+v", calls[i-1], call)
		}
	}
	if next != steps {
		return fmt.Errorf("%d steps ran, want %d", next, steps)
	}
	if repeats > maxRepeats {
		return fmt.Errorf("%d steps were repeated, want at most %d; the last was %+v, and again %+v", repeats, maxRepeats, calls[last-1], calls[last])
	}
	return nil
}
