package faults

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gridnode/gridnode/api"
)

// expect fails the test unless the error has that text, or is nil for none.
func expect(t *testing.T, err error, text string) {
	t.Helper()
	if text == "" && err != nil || text != "" && (err == nil || !strings.Contains(err.Error(), text)) {
		t.Errorf("got %v, want %q", err, text)
	}
}

// jobHistory is three submissions in a row to one code: job 0, a batch of jobs 1 and 2, and job 3.
type jobHistory struct {
	submissions []*submission
	jobs        []*job
	failed      map[string]api.Job
}

func newJobHistory() *jobHistory {
	h := &jobHistory{failed: map[string]api.Job{}}
	for number := range 4 {
		h.jobs = append(h.jobs, &job{number: number, id: fmt.Sprint("j", number), maxAttempts: 2})
	}
	for i, jobs := range [][]*job{h.jobs[:1], h.jobs[1:3], h.jobs[3:]} {
		h.submissions = append(h.submissions, &submission{"code", jobs, instant(10 * i), instant(10*i + 5), accepted})
	}
	return h
}

// run has the jobs make successful calls, one after another.
func (h *jobHistory) run(numbers ...int) {
	for i, number := range numbers {
		j, at := h.jobs[number], instant(100+10*i)
		j.calls = append(j.calls, call{id: j.id, attempt: len(j.calls) + 1, fence: uint64(i + 1), arrived: at, answered: at + 5, succeeded: true})
	}
}

func (h *jobHistory) leaveInDoubt(index int) {
	h.submissions[index].outcome = unknown
	for _, j := range h.submissions[index].jobs {
		j.id = ""
	}
}

func TestCheckJobs(t *testing.T) {
	for _, test := range []struct {
		name   string
		order  []int
		change func(*jobHistory)
		want   string
	}{
		{"in order", []int{0, 1, 2, 3}, nil, ""},
		{"a rerun", []int{0, 1, 1, 2, 3}, nil, ""},
		{"a paused attempt comes late", []int{0, 0, 1, 2, 3}, func(h *jobHistory) { h.jobs[0].calls[0].arrived = 999 }, ""},
		{"overlapping submissions swap", []int{1, 2, 0, 3}, func(h *jobHistory) { h.submissions[0].answered = 12 }, ""},
		{"a submission in doubt lands late", []int{1, 2, 3, 0}, func(h *jobHistory) { h.leaveInDoubt(0) }, ""},
		{"a submission in doubt never lands", []int{0, 3}, func(h *jobHistory) { h.leaveInDoubt(1) }, ""},
		{"crashes spend every attempt", []int{0, 1, 2}, func(h *jobHistory) { h.failed["j3"] = api.Job{Attempts: 2, Error: "crash"} }, ""},

		{"a job is lost", []int{0, 1, 2}, nil, "is lost"},
		{"a failed attempt is the last", []int{0, 1, 2, 3}, func(h *jobHistory) { h.jobs[1].calls[0].succeeded = false }, "is lost"},
		{"a job fails early", []int{0, 1, 2, 3}, func(h *jobHistory) { h.failed["j3"] = api.Job{Attempts: 1, Error: "crash"} }, "1 of 2 attempts"},
		{"submissions swap", []int{0, 3, 1, 2}, nil, "not linearizable"},
		{"a submission in doubt lands before it was sent", []int{3, 0, 1, 2}, func(h *jobHistory) { h.leaveInDoubt(2) }, "not linearizable"},
		{"a batch is reordered", []int{0, 2, 1, 3}, nil, "batch's order"},
		{"half a batch is stored", []int{0, 1, 3}, func(h *jobHistory) { h.leaveInDoubt(1) }, "only 1 of the 2"},
		{"a job reruns after its successor", []int{0, 1, 0, 2, 3}, nil, "interleaved"},
		{"two jobs overlap", []int{0, 1, 2, 3}, func(h *jobHistory) { h.jobs[0].calls[0].answered = 111 }, "began before"},
		{"too many attempts", []int{0, 0, 0, 1, 2, 3}, nil, "limit of 2"},
		{"an attempt runs twice", []int{0, 0, 1, 2, 3}, func(h *jobHistory) { h.jobs[0].calls[1].attempt = 1 }, "do not grow"},
		{"a fence is reused", []int{0, 0, 1, 2, 3}, func(h *jobHistory) { h.jobs[0].calls[1].fence = 1 }, "do not grow"},
		{"a submission makes two jobs", []int{0, 0, 1, 2, 3}, func(h *jobHistory) { h.jobs[0].calls[1].id = "j9" }, "also ran as j9"},
		{"an id is reused", []int{0, 1, 2, 3}, func(h *jobHistory) { h.jobs[3].id, h.jobs[3].calls[0].id = "j0", "j0" }, "both have the id"},
		{"a refused job runs", []int{0, 1, 2, 3}, func(h *jobHistory) { h.submissions[0].outcome = refused }, "was refused"},
	} {
		t.Run(test.name, func(t *testing.T) {
			h := newJobHistory()
			if h.run(test.order...); test.change != nil {
				test.change(h)
			}
			expect(t, errors.Join(checkJobs(h.submissions, h.failed)...), test.want)
		})
	}
}

func TestABadHistoryIsDrawn(t *testing.T) {
	err := checkKey("k", []keyCall{{Submits: true, ID: "the-first-job", sent: 1, answered: 2}, {Submits: true, Lost: true, sent: 1}, {sent: 3, answered: 4}})
	history, ok := errors.AsType[*notLinearizable](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	path := filepath.Join(t.TempDir(), "history.html")
	expect(t, history.draw(path), "")
	if page, _ := os.ReadFile(path); !strings.Contains(string(page), "the-first-job") {
		t.Errorf("the page does not show the operations")
	}
}
