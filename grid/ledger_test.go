package grid

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"
	"unique"

	"github.com/gridnode/gridnode/grid/store"
	"github.com/gridnode/gridnode/ha"
)

// bench applies commands to one ledger, with no cluster around it.
type bench struct {
	t       *testing.T
	db      *store.DB
	ledger  *ledger
	now     instant
	serial  uint64
	bounds  bounds
	running []uint64
}

var testRunner = unique.Make(ha.Identity{ID: "id", Boot: 1, Name: "n1"})

func newBench(t *testing.T) *bench {
	db, err := store.Open(t.TempDir(), nil, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = db.Close() })
	b := &bench{t: t, db: db, now: instantOf(time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)), bounds: bounds{1 << 30, 1 << 30}}
	b.ledger = newLedger(db.Create(0), head{}, b)
	return b
}

func (b *bench) started(seq uint64, _ *slot, _ bool) { b.running = append(b.running, seq) }
func (b *bench) interrupted(*slot)                   {}
func (b *bench) ended(uint64)                        {}

// apply returns the replies and the jobs that the command started.
func (b *bench) apply(c command, operations []byte) ([][]byte, []uint64) {
	c.now, c.by, c.bounds, b.running = b.now, testRunner, b.bounds, nil
	var w writer
	w.command(&c)
	r := reader(append(w, operations...))
	decoded := r.command()
	return b.ledger.apply(&decoded, r), b.running
}

// reload stores the ledger and starts again from the disk.
func (b *bench) reload() {
	l := b.ledger
	l.spill(true)
	encoded := l.encode()
	if err := b.db.Write([]store.Batch{l.space.Seal(encoded)}); err != nil {
		b.t.Fatal(err)
	}
	l.space.Settle()
	b.ledger = newLedger(l.space, decodeHead(encoded), b)
}

func (b *bench) request(op byte) (w writer) {
	b.serial++
	w.request(op, ticket{sender: 1, serial: b.serial, floor: b.serial})
	return w
}

func (b *bench) submission(jobs ...Job) writer {
	w := b.request(opSubmit)
	w.count(len(jobs))
	for i := range jobs {
		w.arrival(&jobs[i], flagOnce)
	}
	return w
}

func (b *bench) change(c Change) writer {
	w := b.request(opCommit)
	w.uint(0)
	w.uint(0)
	w.change(&c)
	return w
}

func (b *bench) receipts(operation writer) (receipts []Receipt, err error) {
	replies, _ := b.apply(command{}, operation)
	_, err = readReply(0, replies[0], func(_ int, r Receipt) { receipts = append(receipts, r) })
	return receipts, err
}

func (b *bench) do(operation writer) {
	b.t.Helper()
	if _, err := b.receipts(operation); err != nil {
		b.t.Fatal(err)
	}
}

func (b *bench) ending(seq uint64, next Next) (w writer) {
	w.end(seq, b.ledger.view(seq).fence, next, nil)
	return w
}

func (b *bench) end(seq uint64, next Next) { b.apply(command{}, b.ending(seq, next)) }

func (b *bench) expectStarts(c claim, want ...uint64) {
	b.t.Helper()
	if _, got := b.apply(command{claim: c}, nil); !slices.Equal(got, want) {
		b.t.Fatalf("claim %+v started %v, want %v", c, got, want)
	}
}

func (b *bench) status(seq uint64) *Status {
	return decodeView(0, reader(b.ledger.answerQuery((&Query{Jobs: []Ref{byID(seq)}}).encode()))).Jobs[0]
}

func (b *bench) expect(seq uint64, state State, attempts int) {
	b.t.Helper()
	if s := b.status(seq); s == nil || s.State != state || s.Attempts != attempts {
		b.t.Fatalf("job %d is %+v, want %v after %d attempts", seq, s, state, attempts)
	}
}

func byID(seq uint64) Ref { return Ref{ID: ID{Seq: seq}} }

var (
	plenty  = claim{firm: 100}
	errTest = fmt.Errorf("it broke")
	crash   = Next{step: stepCrash}
)

func TestFailureKeepsItsPlaceAndReleasesItsCodeAtLast(t *testing.T) {
	b := newBench(t)
	b.do(b.submission(Job{Code: "a", MaxAttempts: 2}, Job{Code: "a"}, Job{Code: "b"}))
	b.expectStarts(plenty, 1, 3)
	b.end(1, RetryAt(errTest, (b.now+10).time()))
	b.now += 9
	b.expectStarts(plenty)
	b.now++
	b.expectStarts(plenty, 1)
	b.end(1, Retry(errTest))
	b.expect(1, Failed, 2)
	if got := b.status(1).Error; got != "it broke" {
		t.Fatalf("the error is %q", got)
	}
	b.do(b.change(Change{Retry: []Ref{byID(1)}}))
	b.expectStarts(plenty, 2)
	b.end(2, Done(nil))
	b.expectStarts(plenty, 1)
}

func TestHoldBlocksItsCodeUntilARetryOrCancel(t *testing.T) {
	b := newBench(t)
	b.do(b.submission(Job{Code: "a", Hold: true}, Job{Code: "a"}))
	b.expectStarts(plenty, 1)
	b.end(1, Fail(errTest))
	b.expectStarts(plenty)
	b.do(b.change(Change{Retry: []Ref{byID(1)}}))
	b.expectStarts(plenty, 1)
	b.end(1, Fail(errTest))
	b.do(b.change(Change{Cancel: []Ref{byID(1)}}))
	b.expectStarts(plenty, 2)
}

func TestCancelledJobKeepsItsCodeUntilItsHandlerReturns(t *testing.T) {
	b := newBench(t)
	b.do(b.submission(Job{Code: "a"}, Job{Code: "a"}, Job{Code: "a"}))
	b.expectStarts(plenty, 1)
	b.do(b.change(Change{Cancel: []Ref{byID(1), byID(2)}}))
	b.expectStarts(plenty)
	b.end(1, Retry(errTest))
	b.expect(1, Cancelled, 1)
	b.expectStarts(plenty, 3)
}

func TestWaitSpendsNoAttemptAndMissesNoWake(t *testing.T) {
	b := newBench(t)
	b.do(b.change(Change{Enqueue: []Job{{Key: "parent", MaxAttempts: 1}, {Notify: "parent"}}}))
	b.expectStarts(plenty, 1, 2)
	b.do(b.change(Change{Wake: []Ref{{Key: "parent"}}}))
	b.end(1, Wait(time.Time{}))
	b.expectStarts(plenty, 1)
	b.end(1, Wait(time.Time{}))
	b.expectStarts(plenty)
	b.end(2, Fail(errTest))
	b.expectStarts(plenty, 1)
	b.expect(1, Running, 1)
}

func TestCrashesSpendAttemptsAndIsolateTheJob(t *testing.T) {
	b := newBench(t)
	b.do(b.submission(Job{MaxAttempts: 3}))
	for range 2 {
		b.expectStarts(plenty, 1)
		b.end(1, crash)
	}
	b.expectStarts(plenty)
	b.expectStarts(claim{alone: true}, 1)
	b.end(1, crash)
	b.expect(1, Failed, 3)
	if got, want := b.status(1).Error, "node n1 crashed or was cut off during attempt 3"; got != want {
		t.Fatalf("the error is %q, want %q", got, want)
	}
}

func TestLastAttemptIsNeverClaimedAhead(t *testing.T) {
	b := newBench(t)
	b.do(b.submission(Job{}, Job{MaxAttempts: 1}, Job{}))
	b.expectStarts(claim{ahead: 3}, 1)
	b.expectStarts(claim{firm: 1, ahead: 1}, 2, 3)
}

func TestSupersededAttemptChangesNothing(t *testing.T) {
	b := newBench(t)
	b.do(b.submission(Job{}))
	b.expectStarts(plenty, 1)
	fence, late := b.ledger.view(1).fence, b.ending(1, Done(nil))
	b.end(1, crash)
	b.expectStarts(plenty, 1)
	b.apply(command{}, late)
	b.expect(1, Running, 2)
	w := b.request(opCheckpoint)
	w.uint(1)
	w.uint(fence)
	w.change(&Change{Ops: []KeyOp{Put("k", []byte("v"))}})
	if _, err := b.receipts(w); err != ErrFenced || b.ledger.get(prefixUser+"k") != nil { //nolint:errorlint // it is not wrapped
		t.Fatalf("a fenced commit gave %v", err)
	}
	if b.ledger.view(1).fence <= fence {
		t.Fatal("the fence did not grow")
	}
}

func TestRepeatsMakeNoSecondJob(t *testing.T) {
	b := newBench(t)
	request := b.submission(Job{}, Job{Code: "a", Key: "k"}, Job{Code: "a", Key: "k"}, Job{Code: "b", Key: "k"})
	want := []Receipt{{ID: ID{0, 1}}, {ID: ID{0, 2}}, {ID: ID{0, 2}, Repeat: true}, {ID: ID{0, 3}}}
	for range 2 {
		if got, _ := b.receipts(request); !slices.Equal(got, want) {
			t.Fatalf("receipts %v, want %v", got, want)
		}
		b.reload()
	}
	b.do(b.submission(Job{Code: "a", Key: "k"}))
	// The sender has moved on, so its first request is a straggler.
	b.apply(command{}, request)
	if b.ledger.lastSeq != 3 {
		t.Fatalf("there are %d jobs", b.ledger.lastSeq)
	}
}

func TestFullCodeIsRefusedWholeAndAlone(t *testing.T) {
	b := newBench(t)
	b.bounds = bounds{code: 2500, partition: 5000}
	job := func(code string) Job { return Job{Code: code, Payload: make([]byte, 1000)} }
	b.do(b.submission(job("a")))
	got, _ := b.receipts(b.submission(job("a"), job("b"), job("a")))
	if want := []Receipt{{Err: ErrFull}, {ID: ID{0, 2}}, {Err: ErrFull}}; !slices.Equal(got, want) {
		t.Fatalf("receipts %v, want %v", got, want)
	}
	b.do(b.submission(job(""), job("c")))
	if got, _ := b.receipts(b.submission(job("d"))); got[0].Err == nil {
		t.Fatal("a full partition took a job")
	}
	b.expectStarts(claim{firm: 1}, 1)
	b.end(1, Done(nil))
	if got, _ := b.receipts(b.submission(job("d"))); got[0].Err != nil {
		t.Fatal("a finished job freed no room")
	}
}

func TestRetentionLeavesOnlyUnfinishedAndFailedWork(t *testing.T) {
	b := newBench(t)
	const jobs = 3 * pageSize
	for i := range jobs {
		b.do(b.submission(Job{Key: fmt.Sprint(i), Payload: fmt.Append(nil, "payload ", i+1)}))
	}
	change := Change{Ops: []KeyOp{Put("kept", present), Expire("feed/")}}
	for i := range purgesPerCommand + 10 {
		change.Ops = append(change.Ops, Put(fmt.Sprint("feed/", i), present))
	}
	b.do(b.change(change))
	b.apply(command{claim: claim{firm: jobs}}, nil)
	b.end(70, Fail(errTest))
	for seq := range uint64(jobs) {
		if seq+1 != 70 && seq+1 != 75 {
			b.end(seq+1, Done([]byte("1")))
		}
	}
	b.apply(command{pruneUpTo: b.now - 1}, nil)
	b.expect(1, Succeeded, 1)
	for b.ledger.nextExpiry != 0 {
		b.reload()
		b.apply(command{pruneUpTo: b.now}, nil)
	}
	b.reload()
	if b.status(1) != nil || string(b.status(70).Payload) != "payload 70" || string(b.status(75).Payload) != "payload 75" {
		t.Fatalf("left are %+v, %+v and %+v", b.status(1), b.status(70), b.status(75))
	}
	kinds := map[string]int{}
	must(b.ledger.space.Scan("", "", false, func(key string, _ []byte) bool {
		kinds[key[:1]]++
		return true
	}))
	want := map[string]int{prefixPack: 1, prefixPage: 1, prefixState: 2, prefixNote: 1, prefixOnce: 2, prefixUser: 1}
	if !reflect.DeepEqual(kinds, want) {
		t.Fatalf("keys by prefix: %v, want %v", kinds, want)
	}
}

// One replica keeps everything in memory, and the other is spilled and reloaded
// at random. They must agree, and keep each code's order and each job's limit.
func TestReplicasAgreeWhateverTheyCache(t *testing.T) {
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		warm, cold := newBench(t), newBench(t)
		running := map[uint64]string{}
		lastStarted := map[string]uint64{}
		retried := map[uint64]bool{}
		for step := range 1500 {
			warm.now += instant(random.IntN(20))
			cold.now = warm.now
			c := command{claim: claim{firm: random.IntN(4), ahead: random.IntN(3), alone: random.IntN(3) == 0}}
			operations := randomOperations(random, warm, running, retried)
			if random.IntN(10) == 0 {
				c.pruneUpTo = warm.now - 3000
			}
			replies, started := warm.apply(c, operations)
			coldReplies, coldStarted := cold.apply(c, operations)
			if !slices.EqualFunc(replies, coldReplies, bytes.Equal) || !slices.Equal(started, coldStarted) {
				t.Fatalf("seed %d, step %d: the replicas started %v and %v", seed, step, started, coldStarted)
			}
			for _, seq := range started {
				s := warm.status(seq)
				for other, code := range running {
					if code != "" && code == s.Code {
						t.Fatalf("seed %d: job %d started beside %d", seed, seq, other)
					}
				}
				if s.Attempts > s.MaxAttempts || s.RunAt.After(warm.now.time()) && !retried[seq] {
					t.Fatalf("seed %d: started %+v", seed, s)
				}
				if running[seq] = s.Code; s.Code != "" && !retried[seq] {
					if seq < lastStarted[s.Code] {
						t.Fatalf("seed %d: job %d started after %d", seed, seq, lastStarted[s.Code])
					}
					lastStarted[s.Code] = seq
				}
			}
			switch random.IntN(40) {
			case 0:
				cold.reload()
			case 1, 2, 3:
				cold.ledger.spill(random.IntN(2) == 0)
			}
		}
		cold.reload()
		var counts [Cancelled + 1]int64
		for seq := range warm.ledger.lastSeq {
			s := warm.status(seq + 1)
			if other := cold.status(seq + 1); !reflect.DeepEqual(s, other) {
				t.Fatalf("seed %d: %+v differs from %+v", seed, s, other)
			}
			if s != nil {
				counts[s.State]++
			}
		}
		if counts != cold.ledger.jobs || !bytes.Equal(warm.ledger.encode(), cold.ledger.encode()) {
			t.Fatalf("seed %d: counted %v, and the heads are %+v and %+v", seed, counts, warm.ledger.head, cold.ledger.head)
		}
		cold.serial = warm.serial
		cold.finishEverything(running)
	}
}

func randomOperations(random *rand.Rand, b *bench, running map[uint64]string, retried map[uint64]bool) (w writer) {
	soon := (b.now + instant(random.IntN(100))).time()
	for seq := range b.ledger.lastSeq + 1 {
		if _, ok := running[seq]; ok && random.IntN(3) == 0 {
			nexts := []Next{
				Done(nil), Done(nil), Done([]byte("1")), Continue(), Wait(soon), Wait(time.Time{}),
				RetryAt(errTest, soon), Fail(errTest), crash, crash, {step: stepRelease},
			}
			w = append(w, b.ending(seq, nexts[random.IntN(len(nexts))])...)
			delete(running, seq)
		}
	}
	recent := func() Ref { return byID(b.ledger.lastSeq + 1 - min(random.Uint64N(150), b.ledger.lastSeq)) }
	if random.IntN(4) > 0 {
		change := Change{Wake: []Ref{recent(), recent()}}
		if random.IntN(3) == 0 {
			change.Cancel, change.Retry = []Ref{recent()}, []Ref{recent()}
			retried[change.Retry[0].ID.Seq] = true
		}
		return append(w, b.change(change)...)
	}
	jobs := make([]Job, random.IntN(5))
	for i := range jobs {
		jobs[i] = Job{MaxAttempts: random.IntN(4), Hold: random.IntN(9) == 0, Payload: make([]byte, 1<<random.IntN(15))}
		if random.IntN(4) > 0 {
			jobs[i].Code = fmt.Sprint(random.IntN(40))
		}
		if random.IntN(4) == 0 {
			jobs[i].RunAt, jobs[i].Key = soon, fmt.Sprint(random.IntN(5))
		}
	}
	return append(w, b.submission(jobs...)...)
}

// finishEverything shows that no job was left outside every lane and timer.
func (b *bench) finishEverything(running map[uint64]string) {
	b.t.Helper()
	for seq := range running {
		b.end(seq, Done(nil))
	}
	var release Change
	for seq := range b.ledger.lastSeq {
		if s := b.status(seq + 1); s != nil && s.State == Failed {
			release.Cancel = append(release.Cancel, byID(seq+1))
		}
		release.Wake = append(release.Wake, byID(seq+1))
	}
	b.now += 1000
	for _, started := b.apply(command{claim: claim{firm: 1, alone: true}}, b.change(release)); len(started) > 0; {
		for _, seq := range started {
			b.end(seq, Done(nil))
		}
		_, started = b.apply(command{claim: claim{firm: 100, alone: true}}, nil)
	}
	if l := b.ledger; l.jobs[Queued]+l.jobs[Running] != 0 || l.backlog != 0 || l.codes != 0 {
		b.t.Fatalf("stuck with %+v", l.head)
	}
}
