package faults

import (
	"github.com/anishathalye/porcupine"
)

// keyCall is a submission under an idempotency key, or a look at the job that it made.
type keyCall struct {
	Submits bool
	// Lost is set if a submission got no answer.
	Lost bool
	// ID is the job that the answer named. A look may find none.
	ID string
	// Fresh is set if the answer says that this very submission made the job.
	Fresh bool
	// End is the state in which the job was seen to have ended.
	End string
	// Unfinished is set if the job was seen queued or running.
	Unfinished bool

	sent, answered instant
}

type keyState struct {
	Exists  bool
	ID, End string
}

// keyModel is one job, which is made once, keeps its id, and ends once.
var keyModel = modelOf(func(s keyState, c keyCall) (keyState, bool) {
	switch {
	case c.Lost:
		s.Exists = true
		return s, true
	case c.ID == "":
		return s, !s.Exists
	}
	legal := (s.Exists || c.Submits) && (!s.Exists || !c.Fresh) && (s.ID == "" || s.ID == c.ID) &&
		(s.End == "" || !c.Unfinished && (c.End == "" || c.End == s.End))
	s.Exists, s.ID = true, c.ID
	if c.End != "" {
		s.End = c.End
	}
	return s, legal
})

// checkKey checks the calls that came while the key was sure to be retained.
func checkKey(key string, calls []keyCall) error {
	first := never
	for _, c := range calls {
		first = min(first, c.sent)
	}
	var history []porcupine.Operation
	for _, c := range calls {
		if c.answered-first >= retention {
			c = keyCall{Submits: c.Submits, Lost: c.Submits, sent: c.sent}
			if !c.Submits {
				continue
			}
		}
		if c.Lost {
			c.answered = never
		}
		history = append(history, operation(c, c.sent, c.answered))
	}
	return linearizable("key "+key, keyModel, history)
}
