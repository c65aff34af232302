package file

import (
	"path"
	"strings"
)

// Destination implements pipeline.Exclusive.
func (t *target) Destination() string {
	if name, literal := t.path.Literal(); literal && !strings.Contains(name, "://") {
		return path.Clean(name)
	}
	return t.path.String()
}
