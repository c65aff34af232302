package faults

import (
	"github.com/anishathalye/porcupine"
)

// An account is two rows in one partition, whose values are each other's
// negative. Every transaction changes both, so half of one would show.
type action string

const (
	read action = "read"
	// add is not idempotent, so a second application would show.
	add action = "add"
	// swap sets the balance to Amount if it is Expected.
	swap action = "swap"
)

type accountCall struct {
	Action           action
	Amount, Expected int64
	// Lost is set if a write got no answer.
	Lost bool
	// Changed is how many rows a write changed, and Rows what a read found.
	Changed int64
	Rows    []int64

	sent, answered instant
}

// accountModel's state is the balance. Amounts are positive, so it is 0 only while there are no rows.
var accountModel = modelOf(func(balance int64, c accountCall) (int64, bool) {
	switch {
	case c.Action == read && balance == 0:
		return balance, len(c.Rows) == 0
	case c.Action == read:
		return balance, len(c.Rows) == 2 && c.Rows[0] == balance && c.Rows[1] == -balance
	case c.Action == add:
		return balance + c.Amount, c.Lost || c.Changed == 2
	case balance == c.Expected && balance != 0:
		return c.Amount, c.Lost || c.Changed == 2
	}
	return balance, c.Lost || c.Changed == 0
})

func checkAccount(account string, calls []accountCall) error {
	var history []porcupine.Operation
	for _, c := range calls {
		if c.Lost {
			// Put after everything else, it is as if it never happened.
			c.answered = never
		}
		history = append(history, operation(c, c.sent, c.answered))
	}
	return linearizable("account "+account, accountModel, history)
}
