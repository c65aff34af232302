//go:build linux

// Package upgrades checks that stored data outlives the program that wrote it,
// and that a cluster can be upgraded a node at a time.
package upgrades

import (
	"os"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// The tests have a network of their own, since a fixture holds addresses.
func TestMain(m *testing.M) { os.Exit(harness.RunIsolated(m.Run)) }
