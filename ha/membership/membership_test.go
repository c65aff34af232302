package membership

import (
	"bytes"
	"errors"
	"log/slog"
	"math"
	"net"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

type gossiper struct {
	Membership
	changed chan struct{}
}

func (g gossiper) await(t *testing.T, what string, holds func([]Sighting) bool) {
	t.Helper()
	for !holds(g.Members()) {
		select {
		case <-g.changed:
		case <-time.After(time.Minute):
			t.Fatalf("never saw %s in %+v", what, g.Members())
		}
	}
}

func TestGossip(t *testing.T) {
	hub, loopback := new(Hub), net.IPv4(127, 0, 0, 1)
	for name, enter := range map[string]func(Config) (Membership, error){
		"hub": func(c Config) (Membership, error) { return hub.Enter(c, c.Self.ID), nil },
		"serf": func(c Config) (Membership, error) {
			return NewSerf(c, Sockets{&net.TCPAddr{IP: loopback}, loopback, [][]byte{make([]byte, 32)}, slog.New(slog.DiscardHandler)})
		},
	} {
		t.Run(name, func(t *testing.T) {
			start := func(self Member) gossiper {
				g := gossiper{changed: make(chan struct{}, 1000)}
				var err error
				g.Membership, err = enter(Config{Self: self, Changed: func() { g.changed <- struct{}{} }, Admit: func(m Member) error {
					if m.Cluster != self.Cluster {
						return errors.New("another cluster")
					}
					return nil
				}})
				if err != nil {
					t.Fatal(err)
				}
				return g
			}
			const cluster = "0123456789abcdef"
			a, b, stranger := start(Member{ID: "a", Cluster: cluster}), start(Member{ID: "b", Boot: 7, Cluster: cluster}), start(Member{ID: "c"})
			defer a.Close(false)
			defer stranger.Close(false)
			if err := b.Join(t.Context(), a.Address()); err != nil {
				t.Fatal(err)
			}
			if err := stranger.Join(t.Context(), a.Address()); err == nil {
				t.Error("a node of another cluster joined")
			}

			// The largest that a member can be must fit Serf's tags.
			longest := strings.Repeat("x", 64)
			update := Member{
				ID: "b", Boot: 7, Revision: math.MaxUint32, Cluster: cluster, Epoch: math.MaxUint32, Name: longest, Zone: longest,
				Weight: 0.25, Replicas: 7, Gossip: b.Address(), Peer: longest[:47], HTTP: longest + longest[:36], Phase: Leaving, Drained: true,
				Serves: bytes.Repeat([]byte{0xfe}, 128),
			}
			b.Publish(update)
			a.await(t, "the update", func(seen []Sighting) bool {
				return len(seen) == 2 && slices.ContainsFunc(seen, func(s Sighting) bool { return reflect.DeepEqual(s, Sighting{update, true}) })
			})
			if err := b.Close(true); err != nil {
				t.Error(err)
			}
			a.await(t, "the farewell", func(seen []Sighting) bool {
				return !slices.ContainsFunc(seen, func(s Sighting) bool { return s.ID == "b" && s.Alive })
			})
		})
	}
}

func TestExpand(t *testing.T) {
	for entry, want := range map[string][]string{"grid.internal": {"grid.internal"}, "exec=echo a:1 b:2; echo c": {"a:1", "b:2", "c"}} {
		if got, err := Expand(t.Context(), entry); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %v, %v", entry, got, err)
		}
	}
	if _, err := Expand(t.Context(), "exec=echo no credentials >&2; exit 3"); err == nil || !strings.Contains(err.Error(), "no credentials") {
		t.Errorf("a failing command gave %v", err)
	}
}
