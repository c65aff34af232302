package file

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
)

// target keeps its promises by three rules. Each ownership term writes only hidden files of its
// own, of which the committed state says how much counts. Only the term that seals writes the
// sealed file, and never after that is committed. Publishing renames it, which can happen once.
type target struct {
	formats.Writer
	format *formats.Format
	path   pipeline.Template
	place  string // tells this target from the others of its pipeline
}

type state struct {
	Columns []string `json:"columns,omitempty"`
	Parts   []part   `json:"parts,omitempty"`
	// Sealed is the intent to publish: the ending of the hidden file that holds the whole result.
	Sealed   string        `json:"sealed,omitempty"`
	SealedAs files.Version `json:"sealed_as,omitzero"` // that file's size and time, which a rename keeps
}

// part is what one term has written: the head as it then stood, and records up to a length.
type part struct {
	Term    uint64 `json:"term"`
	Columns int    `json:"columns"` // in its head
	Head    int64  `json:"head"`
	Length  int64  `json:"length"`
}

// The endings of a term's hidden files.
func partOf(term uint64) string   { return fmt.Sprint(term, ".part") }
func joinedOf(term uint64) string { return fmt.Sprint(term, ".joined") }

// output is one call's view of a feed's file.
type output struct {
	formats.Writer
	state
	format *formats.Format
	store  files.Store
	term   uint64
	name   string // of the destination
	prefix string // of the hidden files' base names
}

func (t *target) Write(ctx context.Context, env pipeline.Env, d pipeline.Delivery, s pipeline.State) (pipeline.State, []pipeline.Violation, error) {
	s, err := t.with(env, s, func(o *output) error { return o.write(ctx, d.Blocks) })
	return s, nil, err
}

func (t *target) Seal(ctx context.Context, env pipeline.Env, s pipeline.State) (pipeline.State, error) {
	return t.with(env, s, func(o *output) error { return o.seal(ctx) })
}

func (t *target) Finish(ctx context.Context, env pipeline.Env, s pipeline.State) error {
	_, err := t.with(env, s, func(o *output) error { return o.publish(ctx) })
	return err
}

func (t *target) Abort(ctx context.Context, env pipeline.Env, s pipeline.State) error {
	_, err := t.with(env, s, func(o *output) error { return o.sweep(ctx) })
	return err
}

// Location is the file that a feed writes, or empty if its path cannot be filled in.
func (t *target) Location(env pipeline.Env) string {
	name, err := t.destination(env)
	if err != nil {
		return ""
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(env.FilesRoot, name)
}

// with runs one step on the committed state and returns the state after it.
func (t *target) with(env pipeline.Env, s pipeline.State, step func(*output) error) (pipeline.State, error) {
	name, err := t.destination(env)
	if err != nil {
		return nil, err
	}
	// Feed ids are unique only within a cluster, and two clusters can share a folder.
	feed := xxhash.Sum64String(fmt.Sprintf("%s %d %s %q", env.FeedID, env.Started.UnixNano(), t.place, name))
	o := &output{Writer: t.Writer, format: t.format, term: env.Term, name: name, prefix: fmt.Sprintf(".gridnode-%016x.", feed)}
	if len(s) > 0 {
		if err := json.Unmarshal(s, &o.state); err != nil {
			return nil, pipeline.Permanentf("read the state of %s: %w", name, err)
		}
	}
	if o.store, err = files.New(env.FilesRoot, env.Confined); err == nil {
		defer o.store.Close()
		err = step(o)
	}
	if err == nil {
		return json.Marshal(o.state)
	}
	if err = fmt.Errorf("write %s: %w", name, err); files.Passing(err) {
		return nil, err
	}
	return nil, pipeline.Permanent(err)
}

// hidden is the name of one of the feed's files beside the destination.
func (o *output) hidden(ending string) string { return path.Join(path.Dir(o.name), o.prefix+ending) }

// termOf returns the term that wrote a file of the destination's folder, if it is one of this feed's.
func (o *output) termOf(base string) (uint64, bool) {
	ending, ours := strings.CutPrefix(base, o.prefix)
	term, err := strconv.ParseUint(strings.TrimSuffix(ending, path.Ext(ending)), 10, 64)
	return term, ours && err == nil
}
