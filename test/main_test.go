// Package test checks gridnode's promises from outside, on real processes.
package test

import (
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

func TestMain(m *testing.M) {
	defer harness.RemovePrograms()
	m.Run()
}
