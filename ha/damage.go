package ha

import (
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/gridnode/gridnode/ha/disk"
	"github.com/gridnode/gridnode/ha/raftlog"
)

var errManifestDamaged = errors.New("the manifest is damaged")

// Fail stops the node with a fault of its machine's, which Failed delivers.
func (n *Node) Fail(err error) { n.fail(err) }

// withCure adds to damage in this package's files what to do about it.
func withCure(err error) error {
	if errors.Is(err, raftlog.ErrDamaged) || errors.Is(err, errManifestDamaged) {
		return fmt.Errorf("%w; %s", err, disk.Cure)
	}
	return err
}

// trusting runs a use of bbolt, which believes its pages: a bad one makes it
// panic, or read past the end of the mapped file.
func trusting(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("%w: %v", errManifestDamaged, fault)
		}
	}()
	return use()
}
