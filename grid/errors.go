package grid

import (
	"errors"
	"strings"
)

// The errors that callers branch on.
var (
	ErrInvalid     = errors.New("invalid request")
	ErrFull        = errors.New("the queue is full")
	ErrDiskFull    = errors.New("the disk is nearly full")
	ErrUnavailable = errors.New("no owner can be reached")
	ErrNotFound    = errors.New("no such job")
	ErrState       = errors.New("the job's state does not allow that")
	ErrFenced      = errors.New("the attempt has been superseded")
	ErrConflict    = errors.New("a checked key has changed")
)

var (
	errNotOwner  = errors.New("not the partition's owner")
	errCancelled = errors.New("the job was cancelled")
	errLeaving   = errors.New("the node stopped before the attempt ended")
	errLeaseLost = errors.New("the node lost touch with the partition's owner")
)

// fault is a panic that means unreadable state or an undecodable message. It
// spares each step of the state machine a check, and never leaves the package.
type fault struct{ err error }

func must(err error) {
	if err != nil {
		panic(fault{err})
	}
}

// guard runs f and returns its fault, if any.
func guard(f func()) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case fault:
			err = cause.err
		default:
			panic(cause)
		}
	}()
	f()
	return nil
}

func errorNote(cause error) []byte {
	if cause == nil {
		return []byte("the handler gave no reason")
	}
	text := cause.Error()
	return []byte(strings.ToValidUTF8(text[:min(len(text), maxErrorBytes)], ""))
}
