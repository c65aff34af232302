package feeds

import (
	"errors"
	"fmt"

	"github.com/gridnode/gridnode/grid"
)

// refusal is an error that matches one of the grid's, but has only its cause as text.
type refusal struct{ kind, cause error }

func (r refusal) Error() string   { return r.cause.Error() }
func (r refusal) Unwrap() []error { return []error{r.kind, r.cause} }

func refuse(kind error, format string, args ...any) error {
	return refusal{kind, fmt.Errorf(format, args...)}
}

func invalid(cause error) error { return refusal{grid.ErrInvalid, cause} }

// untilAgreed repeats a read followed by a checked commit while other writers
// come between the two. Each repeat means that one of them succeeded.
func untilAgreed(try func() error) error {
	for {
		if err := try(); !errors.Is(err, grid.ErrConflict) {
			return err
		}
	}
}
