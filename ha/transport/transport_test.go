package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

// testHost knows one other node.
type testHost struct {
	*Transport
	name, otherAddress string
	frames             chan string
	entered, cancelled chan struct{}
	streams            chan error
}

func (h *testHost) Hello() Hello                         { return Hello{Node: h.name, Boot: 1} }
func (h *testHost) Admit(Hello) error                    { return nil }
func (h *testHost) Locate(string) (string, uint64, bool) { return h.otherAddress, 1, true }
func (h *testHost) HealthChanged(string)                 {}

func (h *testHost) Frame(_ string, frame []byte) error {
	h.frames <- string(frame)
	return nil
}

func (h *testHost) Serve(ctx context.Context, method string, body []byte) ([]byte, error) {
	switch method {
	case "echo":
		return body, nil
	case "hang":
		close(h.entered)
		<-ctx.Done()
		close(h.cancelled)
	}
	return nil, errors.New("no luck")
}

func (h *testHost) Receive(_ context.Context, header []byte, body io.Reader) error {
	if string(header) == "unwanted" {
		return errors.New("not wanted")
	}
	size, err := io.Copy(io.Discard, body)
	h.streams <- err
	return fmt.Errorf("read %d", size)
}

func pair(t *testing.T, listen func(name string) (Network, error)) (a, b *testHost) {
	t.Helper()
	start := func(name string) *testHost {
		network, err := listen(name)
		if err != nil {
			t.Fatal(err)
		}
		h := &testHost{name: name, frames: make(chan string), entered: make(chan struct{}), cancelled: make(chan struct{}), streams: make(chan error, 1)}
		h.Transport = New(network, h, slog.New(slog.DiscardHandler))
		t.Cleanup(func() { h.Close(); h.Wait() })
		return h
	}
	a, b = start("a"), start("b")
	a.otherAddress, b.otherAddress = b.network.Addr().String(), a.network.Addr().String()
	a.Start()
	b.Start()
	return a, b
}

func keyed(key func(name string) []byte) func(string) (Network, error) {
	return func(name string) (Network, error) { return ListenTCP("127.0.0.1:0", key(name)) }
}

func onEachNetwork(t *testing.T, test func(t *testing.T, a, b *testHost)) {
	for name, listen := range map[string]func(string) (Network, error){
		"memory": new(Memory).Listen,
		"tcp":    keyed(func(string) []byte { return nil }),
		"tls":    keyed(func(string) []byte { return make([]byte, 32) }),
	} {
		t.Run(name, func(t *testing.T) {
			a, b := pair(t, listen)
			test(t, a, b)
		})
	}
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, a, _ *testHost) {
		var all sync.WaitGroup
		for i := range 200 {
			all.Go(func() {
				body := bytes.Repeat([]byte{byte(i)}, i*i)
				if reply, err := a.Call(t.Context(), "b", "echo", body); err != nil || !bytes.Equal(reply, body) {
					t.Errorf("call %d: %d bytes, %v", i, len(reply), err)
				}
			})
		}
		all.Wait()
		if _, err := a.Call(t.Context(), "b", "fail", nil); !errors.Is(err, RemoteError("no luck")) {
			t.Errorf("a handler's error came as %v", err)
		}
		if _, err := a.Call(t.Context(), "b", "echo", make([]byte, MaxBody+1)); !errors.Is(err, ErrTooLarge) {
			t.Errorf("too large a body gave %v", err)
		}
	})
}

func TestAHandlerEndsWhenItsCallerGivesUp(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, a, b *testHost) {
		ctx, cancel := context.WithCancel(t.Context())
		go func() { <-b.entered; cancel() }()
		if _, err := a.Call(ctx, "b", "hang", nil); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		<-b.cancelled
	})
}

func TestACallFailsWhenThePeerEnds(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, a, b *testHost) {
		go func() { <-b.entered; b.Close() }()
		if _, err := a.Call(t.Context(), "b", "hang", nil); !errors.Is(err, ErrUnreachable) {
			t.Errorf("got %v", err)
		}
		for deadline := time.Now().Add(time.Minute); ; {
			if health, boot := a.Health("b"); health == Ended && boot == 1 {
				break
			}
			if _, err := a.Call(t.Context(), "b", "echo", nil); err == nil || time.Now().After(deadline) {
				t.Fatal("the peer is not known to have ended")
			}
		}
	})
}

func TestStreams(t *testing.T) {
	onEachNetwork(t, func(t *testing.T, a, b *testHost) {
		whole := bytes.NewReader(make([]byte, 3<<20))
		if err := a.Stream(t.Context(), "b", []byte("unwanted"), whole); !errors.Is(err, RemoteError("not wanted")) || whole.Len() != 3<<20 {
			t.Errorf("a refused stream gave %v with %d bytes unread", err, whole.Len())
		}
		if err := a.Stream(t.Context(), "b", nil, whole); !errors.Is(err, RemoteError("read 3145728")) || <-b.streams != nil {
			t.Errorf("a whole stream gave %v", err)
		}
		cut := io.MultiReader(bytes.NewReader(make([]byte, 1<<20)), iotest.ErrReader(io.ErrClosedPipe))
		if err := a.Stream(t.Context(), "b", nil, cut); !errors.Is(err, io.ErrClosedPipe) || <-b.streams == nil {
			t.Errorf("a cut stream passed for a whole one: %v", err)
		}
	})
}

func TestSilenceIsNoticedButASlowHandlerIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var memory Memory
		a, _ := pair(t, memory.Listen)
		time.AfterFunc(time.Minute, func() { memory.Isolate("b", true) })
		start := time.Now()
		_, err := a.Call(t.Context(), "b", "hang", nil)
		waited := time.Since(start) - time.Minute
		if health, _ := a.Health("b"); !errors.Is(err, ErrUnreachable) || health != Silent || waited < time.Second || waited > 2*time.Second {
			t.Fatalf("got %v and health %d, %v after the cut", err, health, waited)
		}
		memory.Isolate("b", false)
		a.Watch("b")
		time.Sleep(2 * watchInterval)
		if _, err := a.Call(t.Context(), "b", "echo", nil); err != nil {
			t.Errorf("after healing: %v", err)
		}
		time.Sleep((idleAfter + 2) * watchInterval)
		synctest.Wait()
		if a.peer("b").links != [stream]*link{} {
			t.Error("idle connections stay open")
		}
	})
}

func TestAStuckDataLaneDelaysNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b := pair(t, new(Memory).Listen)
		a.Send("b", Data, []byte("first"))
		a.Send("b", Data, []byte("second"))
		synctest.Wait()
		a.Send("b", Control, []byte("heartbeat"))
		synctest.Wait()
		if got := []string{<-b.frames, <-b.frames, <-b.frames}; fmt.Sprint(got) != "[first heartbeat second]" {
			t.Errorf("got %v", got)
		}
	})
}

func TestAnotherKeyIsKeptOut(t *testing.T) {
	a, _ := pair(t, keyed(func(name string) []byte { return bytes.Repeat([]byte(name), 32) }))
	if _, err := a.Call(t.Context(), "b", "echo", nil); !errors.Is(err, ErrUnreachable) {
		t.Errorf("got %v", err)
	}
}

func TestAnotherProtocolIsRefusedByNumber(t *testing.T) {
	a, _ := pair(t, new(Memory).Listen)
	conn, err := a.network.Dial(t.Context(), "b")
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if err := (greeting{Hello: a.Hello(), Protocol: 99, To: "b"}).write(conn); err != nil {
		t.Fatal(err)
	}
	if answer, err := readGreeting(conn); err != nil || !strings.Contains(answer.Refusal, "protocol 99") {
		t.Errorf("got %+v, %v", answer, err)
	}
}
