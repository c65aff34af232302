package raftlog

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	pb "go.etcd.io/raft/v3/raftpb"
)

func open(t *testing.T, dir string) *Log {
	t.Helper()
	l, err := Open(Disk, dir, false)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { l.Close() })
	return l
}

func flush(t *testing.T, l *Log) {
	t.Helper()
	if b := l.Take(); b != nil {
		if err := b.Write(); err != nil {
			t.Fatal(err)
		}
		l.Done(b)
	}
}

func entry(index, term uint64, data []byte) *pb.Entry {
	return &pb.Entry{Index: &index, Term: &term, Data: data}
}

// add appends one entry in a batch of its own.
func add(t *testing.T, l *Log, partition int, data []byte) {
	t.Helper()
	p := l.Partition(partition)
	if p.State().Replica == 0 {
		p.Reset(State{Replica: 1})
	}
	p.Append([]*pb.Entry{entry(p.Last()+1, 1, data)})
	flush(t, l)
}

func files(t *testing.T, dir, suffix string) []string {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(dir, "*"+suffix))
	if err != nil {
		t.Fatal(err)
	}
	return found
}

// spoil flips a byte of the first occurrence of text in a file.
func spoil(t *testing.T, path, text string) {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	data[bytes.Index(data, []byte(text))] ^= 1
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
}

type model struct {
	state   State
	entries []*pb.Entry
}

func (m *model) last() uint64 { return m.state.BaseIndex + uint64(len(m.entries)) }

func (m *model) require(t *testing.T, p *Partition) {
	t.Helper()
	got, err := p.Entries(m.state.BaseIndex+1, m.last()+1, math.MaxUint64)
	same := slices.EqualFunc(got, m.entries, func(a, b *pb.Entry) bool {
		return a.GetIndex() == b.GetIndex() && a.GetTerm() == b.GetTerm() && bytes.Equal(a.Data, b.Data)
	})
	if err != nil || !same || p.State() != m.state || p.Last() != m.last() {
		t.Fatalf("partition %d has %+v up to %d (%v), want %+v up to %d", p.id, p.State(), p.Last(), err, m.state, m.last())
	}
}

func TestRandomChangesSurviveReopening(t *testing.T) {
	noise := make([]byte, 2<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it cannot fail
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(seed, 0)), t.TempDir()
			l, models := open(t, dir), make([]model, 5)
			for step := range uint64(1200) {
				// The higher partitions change rarely, and so hold on to old segments.
				id := min(random.IntN(len(models)), random.IntN(len(models)))
				m, p := &models[id], l.Partition(id)
				switch choice := random.IntN(100); {
				case m.state.Replica == 0 || choice < 2:
					*m = model{state: State{Replica: step + 1, BaseIndex: random.Uint64N(m.last() + 9), BaseTerm: step}}
					p.Reset(m.state)
				case choice < 65:
					if choice < 10 {
						m.entries = m.entries[:random.IntN(len(m.entries)+1)]
					}
					size := []int{0, 100, 100, 5000, inlineLimit, 1 << 20}[random.IntN(6)]
					m.entries = append(m.entries, entry(m.last()+1, step, noise[step:][:size]))
					p.Append(m.entries[len(m.entries)-1:])
				case choice < 70:
					m.state.Term, m.state.Vote, m.state.Commit = step+1, 7, m.last()
					p.SetHardState(step+1, 7, m.last())
				case choice < 85 && len(m.entries) > 0:
					cut := random.IntN(len(m.entries))
					m.state.BaseIndex, m.state.BaseTerm = m.entries[cut].GetIndex(), m.entries[cut].GetTerm()
					m.entries = m.entries[cut+1:]
					p.Cut(m.state.BaseIndex)
				case choice < 97:
					p.Release(p.Last())
					m.require(t, p)
				default:
					l.urgent = true // a cut alone may wait for the next write
					flush(t, l)
					l.Close()
					l = open(t, dir)
					for id := range models {
						models[id].require(t, l.Partition(id))
					}
				}
				if random.IntN(3) == 0 {
					flush(t, l)
				}
			}
			if l.active().sequence < 8 {
				t.Errorf("only %d segments were used", l.active().sequence)
			}
		})
	}
}

func TestATornLastBatchIsDropped(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	add(t, l, 0, []byte("first"))
	mark := filepath.Join(dir, markName)
	beforeTheCrash, err := os.ReadFile(mark)
	add(t, l, 0, []byte("second, and rather longer"))
	if err := errors.Join(err, os.WriteFile(mark, beforeTheCrash, 0o600)); err != nil {
		t.Fatal(err)
	}
	spoil(t, files(t, dir, segmentSuffix)[0], "longer")

	l = open(t, dir)
	add(t, l, 0, []byte("third"))
	want := model{State{Replica: 1}, []*pb.Entry{entry(1, 1, []byte("first")), entry(2, 1, []byte("third"))}}
	want.require(t, open(t, dir).Partition(0))
}

func TestOtherDamageIsNamed(t *testing.T) {
	for name, damage := range map[string]func(t *testing.T, segments []string) (named string){
		"a batch before the last":      func(t *testing.T, s []string) string { spoil(t, s[1], "third"); return s[1] },
		"the end of an older segment":  func(t *testing.T, s []string) string { spoil(t, s[0], "second"); return s[0] },
		"the header of the newest one": func(t *testing.T, s []string) string { spoil(t, s[1], magic); return s[1] },
		"a last batch that was synced": func(t *testing.T, s []string) string { spoil(t, s[1], "fourth"); return s[1] },
		"the newest segment":           func(_ *testing.T, s []string) string { os.Remove(s[1]); return s[1] },
		"a missing segment":            func(_ *testing.T, s []string) string { os.Remove(s[0]); return "a segment is missing" },
		"no segments":                  func(_ *testing.T, s []string) string { os.Remove(s[0]); os.Remove(s[1]); return "no segments" },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			l := open(t, dir)
			for _, data := range []string{"first", "second" + strings.Repeat(".", segmentSize), "third", "fourth"} {
				add(t, l, 0, []byte(data))
			}
			named := damage(t, files(t, dir, segmentSuffix))
			if _, err := Open(Disk, dir, true); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), named) {
				t.Errorf("got %v, want damage naming %s", err, named)
			}
		})
	}
}

func TestDamageWhileOpenIsFoundOnReading(t *testing.T) {
	dir := t.TempDir()
	l := open(t, dir)
	add(t, l, 0, []byte("first"))
	l.Partition(0).Release(1)
	spoil(t, files(t, dir, segmentSuffix)[0], "first")
	if _, err := l.Partition(0).Entries(1, 2, 0); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestDiskAndMemoryStayBounded(t *testing.T) {
	dir, block := t.TempDir(), make([]byte, 1<<20)
	l := open(t, dir)
	add(t, l, 1, []byte("a stalled partition keeps one segment, and an idle one none"))
	add(t, l, 2, nil)
	l.Partition(2).Cut(1)
	for range 50 {
		add(t, l, 0, block)
	}
	if l.cached > maxCached+len(block) {
		t.Errorf("%d MiB of unapplied entries are in memory", l.cached>>20)
	}
	for range 50 {
		l.Partition(0).Cut(l.Partition(0).Last())
		add(t, l, 0, block)
	}
	if err := l.Trim(); err != nil {
		t.Fatal(err)
	}
	if kept := files(t, dir, ""); len(kept) > 4 { // with the mark
		t.Errorf("the folder holds %v", kept)
	}
	if l = open(t, dir); l.Partition(1).Last() != 1 || l.Partition(2).State().BaseIndex != 1 || l.Partition(0).Last() != 100 {
		t.Error("a partition went with a recycled segment")
	}
}
