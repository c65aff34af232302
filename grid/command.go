package grid

// A command is one log entry: a header, then any number of operations. All that
// differs between nodes, such as the time and the settings, travels in it.

const commandVersion = 1

type command struct {
	now instant
	// by proposed the command, and runs the jobs that it claims.
	by runner
	// serial and sentAt mean something only to the proposer.
	serial uint64
	sentAt int64
	bounds bounds
	claim  claim
	// pruneUpTo, if set, also deletes what ended before it.
	pruneUpTo instant
}

// bounds are the most unfinished bytes that a code and a partition accept.
type bounds struct{ code, partition int64 }

// claim is how many jobs to start after the operations: firm ones have a free
// worker, those ahead will have one soon, and alone asks for one suspect.
type claim struct {
	firm, ahead int
	alone       bool
}

func (w *writer) command(c *command) {
	w.byte(commandVersion)
	w.instant(c.now)
	w.runner(c.by)
	w.uint(c.serial)
	w.int(c.sentAt)
	w.int(c.bounds.code)
	w.int(c.bounds.partition)
	w.count(c.claim.firm)
	w.count(c.claim.ahead)
	w.bool(c.claim.alone)
	w.instant(c.pruneUpTo)
}

func (r *reader) command() command {
	if r.byte() != commandVersion {
		panic(fault{errMalformed})
	}
	return command{
		now: r.instant(), by: r.runner(), serial: r.uint(), sentAt: r.int(),
		bounds:    bounds{r.int(), r.int()},
		claim:     claim{int(r.uint()), int(r.uint()), r.bool()},
		pruneUpTo: r.instant(),
	}
}

// The operations. All but opEnd begin with a ticket, and have a reply.
const (
	// opEnd concludes an attempt. Its fence makes a repeat harmless.
	opEnd byte = iota + 1
	// opSubmit enqueues jobs, and refuses them code by code.
	opSubmit
	opCommit
	opFencedCommit
	opCheckpoint
	opRestore
)

func (w *writer) request(op byte, t ticket) {
	w.byte(op)
	w.fixed(t.sender)
	w.uint(t.serial)
	w.uint(t.floor)
}

func (w *writer) end(seq, fence uint64, next Next, change *Change) {
	w.byte(opEnd)
	w.uint(seq)
	w.uint(fence)
	w.byte(byte(next.step))
	w.instant(instantOf(next.until))
	w.bytes(next.note)
	w.bool(change != nil)
	if change != nil {
		w.change(change)
	}
}

// arrivedChange is a Change as the state machine reads it.
type arrivedChange struct {
	Change
	arrivals []arrival
}

// starts is how many jobs the change may make runnable.
func (c *Change) starts() int { return len(c.Cancel) + len(c.Retry) + len(c.Enqueue) + len(c.Wake) }

func (c *Change) empty() bool { return len(c.If)+len(c.Ops)+c.starts() == 0 }

// size is no less than what writer.change appends.
func (c *Change) size() int {
	const lengths = 16
	size := lengths
	for _, check := range c.If {
		size += len(check.Key) + len(check.Value) + lengths
	}
	for _, op := range c.Ops {
		size += len(op.key) + len(op.value) + lengths
	}
	for _, refs := range [...][]Ref{c.Cancel, c.Retry, c.Wake} {
		for _, ref := range refs {
			size += len(ref.Key) + lengths
		}
	}
	for i := range c.Enqueue {
		size += c.Enqueue[i].encodedSize()
	}
	return size
}

func (w *writer) change(c *Change) {
	w.count(len(c.If))
	for _, check := range c.If {
		w.string(check.Key)
		w.bytes(check.Value)
	}
	w.count(len(c.Ops))
	for _, op := range c.Ops {
		w.byte(byte(op.verb))
		w.string(op.key)
		w.bytes(op.value)
	}
	w.refs(c.Cancel)
	w.refs(c.Retry)
	w.refs(c.Wake)
	w.count(len(c.Enqueue))
	for i := range c.Enqueue {
		w.arrival(&c.Enqueue[i], flagNamed)
	}
}

func (r *reader) change() *arrivedChange {
	c := new(arrivedChange)
	c.If = readList(r, func() Check { return Check{r.string(), r.bytes()} })
	c.Ops = readList(r, func() KeyOp { return KeyOp{verb(r.byte()), r.string(), r.bytes()} })
	c.Cancel, c.Retry, c.Wake = r.refs(), r.refs(), r.refs()
	c.arrivals = readList(r, r.arrival)
	return c
}

func (w *writer) refs(refs []Ref) {
	w.count(len(refs))
	for _, ref := range refs {
		w.uint(ref.ID.Seq)
		w.string(ref.Key)
	}
}

func (r *reader) refs() []Ref {
	return readList(r, func() Ref { return Ref{ID{Seq: r.uint()}, r.string()} })
}

func readList[T any](r *reader, read func() T) []T {
	list := make([]T, r.count())
	for i := range list {
		list[i] = read()
	}
	return list
}

// A reply is a verdict and, if that is verdictApplied, the number of refs that
// took effect and a receipt for each job.
const (
	verdictApplied byte = iota
	verdictFenced
	verdictConflict
	verdictFull
	verdictRestoring
)

// A receipt is one of these; the first is followed by nothing, because new jobs
// take consecutive seqs from the one that the reply names.
const (
	receiptNew byte = iota
	receiptRepeat
	receiptFull
	receiptMismatch
)

// readReply passes on the receipts in order, and returns the refs that took effect.
func readReply(partition int, r reader, receive func(i int, receipt Receipt)) (affected int, refusal error) {
	err := guard(func() {
		switch r.byte() {
		case verdictFenced:
			refusal = ErrFenced
		case verdictConflict:
			refusal = ErrConflict
		case verdictFull:
			refusal = ErrFull
		case verdictRestoring:
			refusal = ErrRestoring
		default:
			affected = int(r.uint())
			for i, seq := 0, r.uint(); len(r) > 0; i++ {
				switch r.byte() {
				case receiptNew:
					seq++
					receive(i, Receipt{ID: ID{partition, seq}})
				case receiptRepeat:
					receive(i, Receipt{ID: ID{partition, r.uint()}, Repeat: true})
				case receiptMismatch:
					receive(i, Receipt{Err: invalid("the idempotency key has been used for a different batch")})
				default:
					receive(i, Receipt{Err: ErrFull})
				}
			}
		}
	})
	if err != nil {
		return 0, err
	}
	return affected, refusal
}
