package file

import (
	"path"
	"strings"

	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

// Supplements is true because a replay writes a file of its own.
func (*target) Supplements() bool { return true }

// destination is the name of the feed's file. A replay carries only a few of the
// records, so it must not take the name of the file that holds the others.
func (t *target) destination(env pipeline.Env) (string, error) {
	if !env.Replay {
		return t.path.Path(env)
	}
	env.Part = record.String("replay")
	name, err := t.path.Path(env)
	if err != nil || t.path.Uses("feed.id") {
		return name, err
	}
	folder, base := path.Split(name)
	stem, extensions, dotted := strings.Cut(base, ".")
	if name = folder + stem + ".replay-" + env.FeedID; dotted {
		name += "." + extensions
	}
	return name, nil
}
