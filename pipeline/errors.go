package pipeline

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// PermanentError is a failure that another attempt cannot cure. Any error of a
// source or target that is neither this nor a WaitError is retried.
type PermanentError struct{ Err error }

func (e *PermanentError) Error() string { return e.Err.Error() }
func (e *PermanentError) Unwrap() error { return e.Err }

// Permanent marks err as not worth retrying. Nil stays nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &PermanentError{Err: err}
}

// Permanentf is Permanent of a formatted error.
func Permanentf(format string, args ...any) error { return Permanent(fmt.Errorf(format, args...)) }

// IsPermanent reports whether err is or wraps a PermanentError.
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*PermanentError](err)
	return ok
}

// WaitError asks for the call to be made again at Until, without spending an attempt.
type WaitError struct {
	Until time.Time
	Err   error // why
}

func (e *WaitError) Error() string { return e.Err.Error() }
func (e *WaitError) Unwrap() error { return e.Err }

// WaitUntil returns a WaitError.
func WaitUntil(until time.Time, why error) error { return &WaitError{Until: until, Err: why} }

// ErrPartial is what Write returns when it stops part of the way through a delivery.
// Its State and violations are committed, and the same blocks come again.
var ErrPartial = errors.New("the delivery is not finished")

type partialError struct{ error }

func (e partialError) Unwrap() []error { return []error{e.error, ErrPartial} }

// Partial is ErrPartial for a Write that was stopped by cause, whose class it keeps.
func Partial(cause error) error { return partialError{cause} }

// Interruption returns the cause of an ErrPartial, or nil if Write stopped of its own accord.
func Interruption(err error) error {
	partial, _ := errors.AsType[partialError](err)
	return partial.error
}

// Problem is one fault in a definition.
type Problem struct {
	File    string `json:"file"`
	Line    int    `json:"line"`
	Column  int    `json:"column"`
	Message string `json:"message"`
}

func (p *Problem) Error() string {
	return fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, p.Message)
}

// Problems is the error of Parse: the faults in the order of the file, a line each.
type Problems []*Problem

func (ps Problems) Error() string {
	lines := make([]string, len(ps))
	for i, p := range ps {
		lines[i] = p.Error()
	}
	return strings.Join(lines, "\n")
}
