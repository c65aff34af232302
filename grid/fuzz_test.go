package grid

import (
	"encoding/base64"
	"errors"
	"reflect"
	"testing"

	"github.com/gridnode/gridnode/test/fuzzing"
)

// fuzzStored checks that whatever decodes is stored again without a change.
func fuzzStored[T any](f *testing.F, decode func(reader) T, encode func(T) []byte, seed T) {
	f.Add(encode(seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzing.Frugal(t, len(data), func() {
			var first T
			if guard(func() { first = decode(data) }) != nil {
				return
			}
			if second := decode(encode(first)); !reflect.DeepEqual(first, second) {
				t.Fatalf("%+v came back as %+v", first, second)
			}
		})
	})
}

func FuzzPage(f *testing.F) {
	seed := &page{timer: 5}
	seed.slots[1] = slot{state: Running, created: 9, at: 12, code: 3, fence: 4, inLane: links{0, 70}, runner: testRunner}
	seed.slots[2] = slot{state: Succeeded, created: 10, at: 11, runner: testRunner}
	fuzzStored(f, func(r reader) *page { return decodePage(1, r) }, func(p *page) []byte { return p.encode(1) }, seed)
}

func FuzzHead(f *testing.F) {
	fuzzStored(f, decodeHead, func(h head) []byte { return h.encode() }, head{lastSeq: 9, kinds: []kindTally{{name: "noop"}}})
}

func FuzzChange(f *testing.F) {
	var seed writer
	seed.command(&command{now: 1, by: testRunner})
	seed.change(&Change{
		If: []Check{{"k", []byte("v")}}, Ops: []KeyOp{Put("k", []byte("w"))}, Cancel: []Ref{{Key: "name"}},
		Enqueue: []Job{{Kind: "noop", Code: "c", Key: "name", Payload: []byte("{}")}},
	})
	f.Add([]byte(seed))
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzing.Frugal(t, len(data), func() {
			err := guard(func() {
				r := reader(data)
				c := r.command()
				var w writer
				w.command(&c)
				if again := reader(w); again.command() != c {
					t.Fatalf("the header %+v did not come back", c)
				}
				for _, a := range r.change().arrivals {
					decodeJob(a.body, a.flags, a.maxAttempts)
				}
			})
			if err != nil && !errors.Is(err, errMalformed) {
				t.Fatal(err)
			}
		})
	})
}

func FuzzReplies(f *testing.F) {
	f.Add([]byte{verdictApplied, 0, 7, receiptNew, receiptRepeat, 3, receiptFull})
	f.Add([]byte{answerReply, 1, verdictFenced, answerNotOwner, 1, 'n'})
	f.Fuzz(func(t *testing.T, data []byte) {
		fuzzing.Frugal(t, len(data), func() {
			_, _ = readReply(0, data, func(int, Receipt) {})
			for _, err := range []error{
				guard(func() { decodeAnswers(data, []*errand{{}, {}}) }),
				guard(func() { decodeView(0, data) }),
			} {
				if err != nil && !errors.Is(err, errMalformed) {
					t.Fatal(err)
				}
			}
		})
	})
}

func FuzzIDsAndCursors(f *testing.F) {
	f.Add("j17-2041")
	f.Add(base64.RawURLEncoding.EncodeToString([]byte{1, 0x80, 1, 0}))
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Frugal(t, len(text), func() {
			if id, err := ParseID(text); err == nil && id.String() != text || err != nil && !errors.Is(err, ErrNotFound) {
				t.Fatalf("the id %q gave %v, %v", text, id, err)
			}
			if cursor, err := openCursor(&Filter{After: text}, 3); len(cursor) != 3 && !errors.Is(err, ErrInvalid) {
				t.Fatalf("the cursor %q gave %v, %v", text, cursor, err)
			}
		})
	})
}
