package pipeline

import (
	"context"

	"github.com/gridnode/gridnode/pipeline/record"
)

// A source or target implements those of these interfaces that apply to it.

// Splitter is a source that can be read in parts, each by a feed of its own.
type Splitter interface {
	// Splits reports whether the definition asks for parts.
	Splits() bool
	// Split returns the first cursor of each part, in source order. A reader that
	// is opened at one stops where the next part begins. nodes is the cluster's size.
	Split(ctx context.Context, env Env, nodes int) ([]Cursor, error)
}

// Joiner is a target that publishes the parts of a split feed as one. Each
// part's feed writes and seals with Env.Part and Env.Whole set, and does not
// finish. The whole feed then calls Join in place of Seal, and then Finish or Abort.
type Joiner interface {
	Join(ctx context.Context, env Env, parts []State) (State, error)
}

// Follower is a source that can say whether it reads from Env.Watermark on.
type Follower interface {
	UsesWatermark() bool
}

// Horizon is a source that can say how far its incremental field reaches now.
type Horizon interface {
	// Horizon returns the highest value of Increment.Field, or null.
	Horizon(ctx context.Context, env Env) (record.Value, error)
}

// FileUser is a source or target that may use the node's files root.
type FileUser interface {
	UsesLocalFiles() bool
}

// Exclusive is a target that cannot share where it writes with another of its pipeline.
type Exclusive interface {
	// Destination is that place as the definition has it, references and all.
	Destination() string
}

// Wary is a source that reads differently if its own pipeline writes where it reads.
type Wary interface {
	// Notice is given each target, while the definition is parsed.
	Notice(Target)
}

// Replacer is a target that may put one feed's records in the place of another's.
type Replacer interface {
	// Replaces returns the key that makes it do so, or "" if it does not. That
	// loses data where a feed carries only a part of it. varies reports whether a
	// template's reference, such as "feed.id" or "params.x", differs from feed to feed.
	Replaces(varies func(reference string) bool) (key string)
}

// Rewindable is a target that may hold no record twice after a restore has taken the watermark back.
type Rewindable interface {
	Rewinds() bool
}

// Increment is what a source or target knows of a pipeline's `incremental`.
type Increment struct {
	// Field is the source's name of the field that the watermark follows.
	Field string
	// Seen is set for `by: file`. It reports whether an earlier feed that
	// succeeded has read this version of a file.
	Seen func(ctx context.Context, file FileVersion) (bool, error)
}

// FileVersion is a file with a mark that changes when its content does.
type FileVersion struct{ Name, Version string }
