package transport

import (
	"fmt"
	"strconv"
)

// Protocol grows by one with each release that can read something new from a
// peer: a frame, a call, a command or a stored value. Only the release after it
// may write that thing, so neighbouring versions always understand each other.
var Protocol, _ = strconv.Atoi(protocol)

// protocol is text so that the linker can set it, for the tests of upgrades.
var protocol = "1"

// CheckProtocol refuses a peer that is not of this version or a neighbouring one.
// Both nodes report the error, so it names both.
func CheckProtocol(self, peer string, theirs int) error {
	if theirs < Protocol-1 || theirs > Protocol+1 {
		return fmt.Errorf("node %s speaks peer protocol %d and node %s speaks %d, but only neighbouring protocols work together: upgrade all nodes to one protocol before any to the next",
			peer, theirs, self, Protocol)
	}
	return nil
}
