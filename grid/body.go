package grid

import (
	"cmp"
	"encoding/binary"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/telemetry"
)

// A job is split in two. Its slot holds what the state machine needs, and
// changes. Its body holds the rest, never changes, and is read by its runner.

// codeHash stands for a code within its partition, and is zero for none. Two
// codes with one hash would share a queue, which delays them but keeps their order.
func codeHash(code string) uint64 {
	if code == "" {
		return 0
	}
	// The seed makes this independent of the hash that picked the partition.
	var digest xxhash.Digest
	digest.ResetWithSeed(0x636f6465)
	_, _ = digest.WriteString(code)
	return max(digest.Sum64(), 1)
}

// arrival is a job on its way into a partition.
type arrival struct {
	flags       flags
	code        uint64
	due         instant
	maxAttempts uint32
	body        []byte
	followers   int
}

func (a *arrival) size() int64 { return int64(len(a.body)) + jobOverhead }

// encodedSize is no less than what writer.arrival appends.
func (j *Job) encodedSize() int {
	return len(j.Kind) + len(j.Code) + len(j.Key) + len(j.Notify) + len(j.Trace) + len(j.Payload) + 72
}

// arrival appends a job. keyFlag says how its Key is indexed.
func (w *writer) arrival(job *Job, keyFlag flags) {
	var f flags
	f.set(flagHold, job.Hold)
	f.set(flagUrgent, job.Urgent)
	f.set(flagNotify, job.Notify != "")
	f.set(keyFlag, job.Key != "")
	w.uint(uint64(f))
	w.fixed(codeHash(job.Code))
	w.instant(instantOf(job.RunAt))
	w.count(cmp.Or(job.MaxAttempts, DefaultMaxAttempts))

	body := len(*w)
	w.settings(job)
	var length [binary.MaxVarintLen64]byte
	*w = slices.Insert(*w, body, binary.AppendUvarint(length[:0], uint64(len(*w)-body+len(job.Payload)))...)
	*w = append(*w, job.Payload...)
	if f.has(flagOnce) {
		w.count(job.followers)
	}
}

func (r *reader) arrival() arrival {
	a := arrival{flags: flags(r.uint()), code: r.fixed(), due: r.instant(), maxAttempts: uint32(r.uint()), body: r.bytes()}
	if a.flags.has(flagOnce) {
		a.followers = int(r.uint())
	}
	return a
}

// settings appends the part of a body before its payload.
func (w *writer) settings(job *Job) {
	w.string(job.Kind)
	w.string(job.Code)
	w.string(job.Key)
	w.string(job.Notify)
	w.string(string(job.Trace))
	w.uint(uint64(job.Backoff))
	w.uint(uint64(job.Timeout))
	w.instant(instantOf(job.RunAt))
}

// decodeBody returns a job whose payload shares the body's memory.
func decodeBody(body []byte) Job {
	r := reader(body)
	job := Job{
		Kind:    r.string(),
		Code:    r.string(),
		Key:     r.string(),
		Notify:  r.string(),
		Trace:   telemetry.Origin(r.string()),
		Backoff: cmp.Or(time.Duration(r.uint()), DefaultBackoff),
		Timeout: time.Duration(r.uint()),
		RunAt:   r.instant().time(),
	}
	if len(r) > 0 {
		job.Payload = r
	}
	return job
}

// decodeJob is decodeBody with what the slot holds of the job as well.
func decodeJob(body []byte, f flags, maxAttempts uint32) Job {
	job := decodeBody(body)
	job.MaxAttempts, job.Hold, job.Urgent = int(maxAttempts), f.has(flagHold), f.has(flagUrgent)
	return job
}

// indexKey returns the key under which a job is found again, if it has one.
func indexKey(f flags, body []byte) (string, bool) {
	if !f.has(flagNamed | flagOnce) {
		return "", false
	}
	job := decodeBody(body)
	if f.has(flagNamed) {
		return prefixName + job.Key, true
	}
	return numberKey(prefixOnce, codeHash(job.Code)) + job.Key, true
}
