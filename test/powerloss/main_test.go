//go:build linux

// Package powerloss cuts the power of real nodes and damages their files. The
// unmodified binary runs on a FUSE file system that knows what has been synced.
package powerloss

import (
	"os"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func TestMain(m *testing.M) { os.Exit(harness.RunIsolated(m.Run)) }
