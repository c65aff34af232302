package faults

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/anishathalye/porcupine"
)

// operation is a call from its start to its answer. The model finds both in the input.
func operation(input any, sent, answered instant) porcupine.Operation {
	return porcupine.Operation{Input: input, Call: int64(sent), Return: int64(answered)}
}

// modelOf makes a model whose first state is the zero S.
func modelOf[S comparable, Op any](step func(S, Op) (S, bool)) porcupine.Model {
	return porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(state, input, _ any) (bool, any) {
			next, legal := step(state.(S), input.(Op))
			return legal, next
		},
		DescribeOperation: func(input, _ any) string { return fmt.Sprintf("%+v", input) },
		DescribeState:     func(state any) string { return fmt.Sprintf("%+v", state) },
	}
}

// notLinearizable is a history that no order of its operations explains.
type notLinearizable struct {
	subject string
	model   porcupine.Model
	history []porcupine.Operation
}

// linearizable checks the history of one code, key or account. Each is short
// and has few calls of unknown outcome, so the search needs no time limit.
func linearizable(subject string, model porcupine.Model, history []porcupine.Operation) error {
	if porcupine.CheckOperations(model, history) {
		return nil
	}
	return &notLinearizable{subject, model, history}
}

func (e *notLinearizable) Error() string {
	return fmt.Sprintf("the history of %s is not linearizable", e.subject)
}

// draw writes a page that shows the operations, and how far an order was found.
func (e *notLinearizable) draw(path string) error {
	history := slices.SortedFunc(slices.Values(e.history), func(a, b porcupine.Operation) int { return cmp.Compare(a.Call, b.Call) })
	var busyUntil []int64
	for i := range history {
		op := &history[i]
		if op.ClientId = slices.IndexFunc(busyUntil, func(end int64) bool { return end < op.Call }); op.ClientId < 0 {
			op.ClientId, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		busyUntil[op.ClientId] = op.Return
	}
	_, info := porcupine.CheckOperationsVerbose(e.model, history, 0)
	return porcupine.VisualizePath(e.model, info, path)
}
