package grid

import "time"

// Change is data that one partition applies as a whole or not at all. Its parts
// take effect in the order of the fields.
type Change struct {
	If      []Check
	Ops     []KeyOp
	Cancel  []Ref
	Retry   []Ref
	Enqueue []Job
	// Wake ends the Wait of each job. A job that is running skips its next Wait.
	Wake []Ref
}

// Ref names a job of the partition, by its ID or else by its Job.Key. In a
// Change, a job that is missing or in no state for the step is passed over.
type Ref struct {
	ID  ID
	Key string
}

// Check holds if Key has exactly Value. An empty Value asks for an absent key.
type Check struct {
	Key   string
	Value []byte
}

// KeyOp changes the keys that handlers keep in a partition beside its jobs.
type KeyOp struct {
	verb  verb
	key   string
	value []byte
}

type verb uint8

const (
	verbPut verb = iota
	verbAdd
	verbExpire
	verbPurge
)

// Put sets a key. An empty value deletes it.
func Put(key string, value []byte) KeyOp { return KeyOp{verbPut, key, value} }

// Delete removes a key.
func Delete(key string) KeyOp { return Put(key, nil) }

// Add moves a counter, which Counter reads. At zero the key is absent.
func Add(key string, delta int64) KeyOp { return KeyOp{verbAdd, key, counterValue(delta)} }

// Expire deletes all keys with the prefix once the retention has passed.
func Expire(prefix string) KeyOp { return KeyOp{verb: verbExpire, key: prefix} }

// Purge deletes all keys with the prefix soon, in the background. The prefix
// must not be used again.
func Purge(prefix string) KeyOp { return KeyOp{verb: verbPurge, key: prefix} }

// Outcome is how an attempt ends: a change, and what becomes of the job, in one
// commit. If a check fails, the attempt is run again and not counted.
type Outcome struct {
	Change
	Next Next
}

// Next is what becomes of a job after an attempt. The zero value is Done(nil).
type Next struct {
	step  step
	until time.Time
	// note is the result of stepDone, and otherwise the error.
	note []byte
}

type step uint8

const (
	stepDone step = iota
	stepContinue
	stepWait
	stepRetry
	stepFail
	// stepCrash and stepRelease are the grid's own: the runner vanished, or it
	// gives back a job that it never began.
	stepCrash
	stepRelease
)

// Done ends the job as succeeded. The result is JSON, or empty.
func Done(result []byte) Next { return Next{step: stepDone, note: result} }

// Continue runs the job again at once, on the current owner, with a fresh count
// of attempts.
func Continue() Next { return Next{step: stepContinue} }

// Wait frees the worker and keeps the code, until a Change wakes the job or the
// time comes; the zero time waits only for a wake. The attempt is not counted.
func Wait(until time.Time) Next { return Next{step: stepWait, until: until} }

// Retry backs off and runs the job again, or fails it if it is out of attempts.
// It is what a handler's error means.
func Retry(cause error) Next { return Next{step: stepRetry, note: errorNote(cause)} }

// RetryAt is Retry with the time given in place of the backoff.
func RetryAt(cause error, at time.Time) Next {
	return Next{step: stepRetry, until: at, note: errorNote(cause)}
}

// Fail ends the job as failed, whatever attempts it has left.
func Fail(cause error) Next { return Next{step: stepFail, note: errorNote(cause)} }
