package web

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/fuzzing"
)

func FuzzBatch(f *testing.F) {
	f.Add([]byte(`{"jobs":[{"kind":"noop","partition_code":"a","payload":{"n":[1]},"backoff":"2s","max_attempts":3},
		{"kind":"other","partition_code":"a","run_at":"2030-01-31T09:00:00Z"},{"kind":"noop","idempotency_key":"k"},null]}`))
	s := &server{Config: Config{Kinds: map[string]func([]byte) error{"noop": nil}}}
	f.Fuzz(func(t *testing.T, text []byte) {
		in := content{request: httptest.NewRequest(http.MethodPost, "/", bytes.NewReader(text)), writer: httptest.NewRecorder()}
		var body struct {
			Jobs batch `json:"jobs"`
		}
		body.Jobs = batch{server: s, body: in, faults: map[int]*api.Fault{}}
		var err error
		fuzzing.Frugal(t, len(text), func() { err = in.decode(&body, maxBatchBytes) })
		if err != nil && ProblemOf(err).Status/100 != 4 {
			t.Fatalf("%q is the node's fault: %v", text, err)
		} else if err != nil || !body.Jobs.given {
			return
		}
		var want struct{ Jobs []api.JobRequest }
		if err := json.Unmarshal(bytes.TrimPrefix(text, []byte("\ufeff")), &want); err != nil || len(want.Jobs) != len(body.Jobs.jobs) {
			t.Fatalf("%q gave %d jobs, and the library %d: %v", text, len(body.Jobs.jobs), len(want.Jobs), err)
		}
		for i, job := range body.Jobs.jobs {
			if w := want.Jobs[i]; job.Kind != w.Kind || job.Code != w.PartitionCode || !bytes.Equal(job.Payload, w.Payload) {
				t.Fatalf("job %d of %q is %+v, want %+v", i, text, job, w)
			}
		}
	})
}
