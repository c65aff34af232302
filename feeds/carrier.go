package feeds

import (
	"strings"

	"github.com/gridnode/gridnode/grid"
)

// CarriedBy returns the id of the feed that a job belongs to, or "".
func CarriedBy(job grid.Job) string {
	rest, ours := strings.CutPrefix(job.Key, feedID("").job().Key)
	if !ours || !OwnsKind(job.Kind) {
		return ""
	}
	id, _, _ := strings.Cut(rest, ":")
	return id
}

// IsHook reports whether jobs of this kind call a feed's hook. They change nothing
// of the feed, so unlike its other jobs they may be retried and cancelled alone.
func IsHook(kind string) bool { return kind == kindHook }
