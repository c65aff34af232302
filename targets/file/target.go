package file

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"regexp"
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
	format   *formats.Format
	path     pipeline.Template
	place    *files.Place
	position string // tells this target from the others of its pipeline

	allowEmpty bool
}

type state struct {
	Columns []string `json:"columns,omitempty"`
	Parts   []part   `json:"parts,omitempty"`
	Records int64    `json:"records,omitempty"`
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
	// Sum is the CRC-32C of all Length bytes.
	Sum uint32 `json:"sum"`
	// Added counts the pieces after the first, in a store that cannot append to a file.
	Added int `json:"added,omitempty"`
}

// The endings of a term's hidden files.
func pieceOf(term uint64, n int) string { return fmt.Sprint(term, ".part", n) }
func joinedOf(term uint64) string       { return fmt.Sprint(term, ".joined") }

// output is one call's view of a feed's file.
type output struct {
	formats.Writer
	state
	format *formats.Format
	store  files.Writable
	term   uint64
	name   string // of the destination
	prefix string // of the hidden files' base names
	shared bool   // the feed is a part of the one that publishes the file
}

func (t *target) Write(ctx context.Context, env pipeline.Env, d pipeline.Delivery, s pipeline.State) (pipeline.State, []pipeline.Violation, error) {
	s, err := t.with(ctx, env, s, func(o *output) error { return o.write(ctx, d.Blocks) })
	return s, nil, err
}

func (t *target) Seal(ctx context.Context, env pipeline.Env, s pipeline.State) (pipeline.State, error) {
	return t.with(ctx, env, s, func(o *output) error {
		if err := t.checkNotWiping(ctx, env, o); err != nil {
			return err
		}
		return o.seal(ctx)
	})
}

func (t *target) Finish(ctx context.Context, env pipeline.Env, s pipeline.State) error {
	return t.withEach(ctx, env, s, func(o *output) error { return o.publish(ctx) })
}

func (t *target) Abort(ctx context.Context, env pipeline.Env, s pipeline.State) error {
	return t.withEach(ctx, env, s, func(o *output) error { return o.sweep(ctx) })
}

// Location is the file that a feed writes, or empty if its path cannot be filled in.
func (t *target) Location(env pipeline.Env) string {
	name, err := t.destination(env)
	if err != nil {
		return ""
	}
	if t.place.Kind != files.KindLocal {
		return name
	}
	if filepath.IsAbs(name) {
		return filepath.Clean(name)
	}
	return filepath.Join(env.FilesRoot, name)
}

// UsesLocalFiles implements pipeline.FileUser.
func (t *target) UsesLocalFiles() bool { return t.place.Kind == files.KindLocal }

// Replaces implements pipeline.Replacer: feeds that agree on the path replace each other's file.
func (t *target) Replaces(varies func(reference string) bool) string {
	for _, reference := range references.FindAllStringSubmatch(t.path.String(), -1) {
		if varies(reference[1]) {
			return ""
		}
	}
	return "path"
}

var references = regexp.MustCompile(`\$\{\s*([^}\s]+)\s*\}`)

// with runs one step on the committed state and returns the state after it.
func (t *target) with(ctx context.Context, env pipeline.Env, s pipeline.State, step func(*output) error) (pipeline.State, error) {
	destination, err := t.destination(env)
	if err != nil {
		return nil, err
	}
	// Feed ids are unique only within a cluster, and two clusters can share a folder.
	feed := xxhash.Sum64String(fmt.Sprintf("%s %d %s %q", cmp.Or(env.Whole, env.FeedID), env.Started.UnixNano(), t.position, destination))
	o := &output{Writer: t.Writer, format: t.format, term: env.Term, prefix: fmt.Sprintf(".gridnode-%016x.", feed)}
	if o.shared = env.Whole != "" && !t.path.Uses("part"); o.shared {
		o.prefix = partPrefix(o.prefix, env.Part)
	}
	store, name, err := t.place.Open(ctx, env, destination)
	if err == nil {
		defer store.Close()
		o.store, o.name = store.(files.Writable), name
		err = o.load(s)
	}
	if err == nil {
		err = step(o)
	}
	if err != nil {
		return nil, files.Classify(fmt.Errorf("write %s: %w", destination, err))
	}
	return json.Marshal(o.state)
}

func (o *output) load(s pipeline.State) error {
	if len(s) == 0 {
		return nil
	}
	return json.Unmarshal(s, &o.state)
}

// hidden is the name of one of the feed's files beside the destination.
func (o *output) hidden(ending string) string { return path.Join(path.Dir(o.name), o.prefix+ending) }

// mayRemove reports whether one of the feed's hidden files is of a part, of this term or of one before it.
func (o *output) mayRemove(base string) bool {
	owner, _, _ := strings.Cut(strings.TrimPrefix(base, o.prefix), ".")
	term, err := strconv.ParseUint(owner, 10, 64)
	return err == nil && term <= o.term || strings.HasPrefix(owner, partMark)
}
