package sourcetest

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/pipeline"
)

// Case is a source over data that does not change while the suite runs.
type Case struct {
	Source pipeline.Source
	Env    pipeline.Env
	// Want are the records as compact JSON, in order. There must be at least one.
	Want []string
	// MinPages makes sure that the data is enough to put resuming to the test.
	MinPages int
}

// Run checks what feeds rely on in any source.
func Run(t *testing.T, c Case) {
	t.Helper()
	pages, err := Read(t.Context(), c.Source, c.Env, nil)
	c.expect(t, pages, err, c.Want)
	if len(pages) < c.MinPages {
		t.Fatalf("read %d pages, want at least %d", len(pages), c.MinPages)
	}
	t.Run("resumes at every page", func(t *testing.T) { c.resumes(t, pages) })
	t.Run("can be reopened for each page", func(t *testing.T) {
		again, err := ReadReopening(t.Context(), c.Source, c.Env, nil)
		c.expect(t, again, err, c.Want)
	})
	t.Run("chunks can be parsed late and in any order", c.parsesLate)
	t.Run("readers do not disturb each other", c.readsConcurrently)
	t.Run("stops when emit fails", c.stopsOnEmitError)
	t.Run("stops when cancelled", c.stopsWhenCancelled)
	t.Run("outlives the context of Open", c.outlivesOpen)
	t.Run("progress never goes back", func(t *testing.T) { checkProgress(t, pages) })
	t.Run("the fingerprint is stable", c.fingerprintIsStable)
	if !c.Source.ReadAhead() {
		t.Run("asks before each page and not ahead", c.asksPermission)
	}
}

func (c Case) expect(t *testing.T, pages Pages, err error, want []string) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
	got := pages.Records()
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("record %d is %s, want %s", i+1, got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Fatalf("read %d records, want %d", len(got), len(want))
	}
}

func (c Case) open(t *testing.T, ctx context.Context, env pipeline.Env) pipeline.Reader {
	t.Helper()
	reader, err := c.Source.Open(ctx, env, nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := reader.Close(); err != nil {
			t.Error(err)
		}
	})
	return reader
}

func (c Case) resumes(t *testing.T, pages Pages) {
	positions := func(pages Pages) (rows []int64, malformed []string) {
		for _, page := range pages {
			rows = append(rows, page.Rows...)
			for _, bad := range page.Malformed {
				rows, malformed = append(rows, bad.Row), append(malformed, bad.Message)
			}
		}
		slices.Sort(rows)
		return rows, malformed
	}
	for i, page := range pages[:len(pages)-1] {
		rest, err := Read(t.Context(), c.Source, c.Env, slices.Clone(page.Next))
		c.expect(t, rest, err, pages[i+1:].Records())
		rows, malformed := positions(rest)
		wantRows, wantMalformed := positions(pages[i+1:])
		if !reflect.DeepEqual(rows, wantRows) || !reflect.DeepEqual(malformed, wantMalformed) {
			t.Fatalf("resuming after page %d changed the rows' positions or the malformed rows", i+1)
		}
	}
}

func (c Case) parsesLate(t *testing.T) {
	reader, err := c.Source.Open(t.Context(), c.Env, nil)
	if err != nil {
		t.Fatal(err)
	}
	var chunks []pipeline.Chunk
	for page := (pipeline.Page{More: true}); page.More && err == nil; {
		page, err = reader.Page(t.Context(), func(chunk pipeline.Chunk) error {
			chunks = append(chunks, chunk)
			return nil
		})
	}
	err = errors.Join(err, reader.Close())
	parsed := make(Pages, len(chunks))
	for i, chunk := range slices.Backward(chunks) {
		err = errors.Join(err, parsed[i].add(chunk))
	}
	c.expect(t, parsed, err, c.Want)
}

func (c Case) readsConcurrently(t *testing.T) {
	var (
		pages [3]Pages
		errs  [3]error
		group sync.WaitGroup
	)
	for i := range pages {
		group.Go(func() { pages[i], errs[i] = Read(t.Context(), c.Source, c.Env, nil) })
	}
	group.Wait()
	for i := range pages {
		c.expect(t, pages[i], errs[i], c.Want)
	}
}

func (c Case) stopsOnEmitError(t *testing.T) {
	reader, refusal, calls := c.open(t, t.Context(), c.Env), errors.New("the gate is closed"), 0
	var err error
	for page := (pipeline.Page{More: true}); page.More && err == nil; {
		page, err = reader.Page(t.Context(), func(chunk pipeline.Chunk) error {
			calls++
			release(chunk)
			return refusal
		})
	}
	if !errors.Is(err, refusal) || calls != 1 {
		t.Fatalf("got %v after %d calls of emit, want its error after one", err, calls)
	}
}

func (c Case) stopsWhenCancelled(t *testing.T) {
	reader := c.open(t, t.Context(), c.Env)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := ReadPage(ctx, reader); !errors.Is(err, context.Canceled) || pipeline.IsPermanent(err) {
		t.Fatalf("got %v, want a cancellation that can be retried", err)
	}
}

func (c Case) outlivesOpen(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	reader := c.open(t, ctx, c.Env)
	cancel()
	if _, err := ReadPage(t.Context(), reader); err != nil {
		t.Fatal(err)
	}
}

func checkProgress(t *testing.T, pages Pages) {
	var done int64
	for i, page := range pages {
		if page.Done < done || page.Total > 0 && page.Done > page.Total {
			t.Fatalf("page %d reports %d of %d, after %d", i+1, page.Done, page.Total, done)
		}
		done = page.Done
	}
}

func (c Case) fingerprintIsStable(t *testing.T) {
	first, firstErr := c.Source.Fingerprint(t.Context(), c.Env)
	second, secondErr := c.Source.Fingerprint(t.Context(), c.Env)
	if err := errors.Join(firstErr, secondErr); err != nil || first != second {
		t.Fatalf("fingerprints %q and %q, error %v", first, second, err)
	}
}

func (c Case) asksPermission(t *testing.T) {
	var asked atomic.Int64
	env, spent := c.Env, errors.New("the budget is spent")
	env.Permit = func(context.Context) error {
		asked.Add(1)
		return spent
	}
	reader := c.open(t, t.Context(), env)
	if asked.Load() != 0 {
		t.Fatal("Open asked for a request")
	}
	if page, err := ReadPage(t.Context(), reader); !errors.Is(err, spent) || len(page.Records) > 0 || asked.Load() != 1 {
		t.Fatalf("refused %d times, the page had %d records and the error %v", asked.Load(), len(page.Records), err)
	}
}
