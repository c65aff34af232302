package membership

import (
	"strings"
	"testing"
)

func TestTagsThatCouldOutgrowSerfAreRefusedAtTheStart(t *testing.T) {
	long := strings.Repeat("x", 100)
	m := Member{Protocol: 99, Name: long[:64], Zone: long[:64], Peer: long[:47], HTTP: long, Weight: 0.25, Replicas: 7}
	if err := checkRoom(m); err != nil {
		t.Errorf("the longest name, zone and addresses: %v", err)
	}
	m.Weight = 0.000123456789012345
	if _, err := NewSerf(Config{Self: m}, Sockets{}); err == nil || !strings.Contains(err.Error(), "too long for gossip") {
		t.Errorf("with a long weight too, the error is %v", err)
	}
}
