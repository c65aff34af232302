//go:build linux

package upgrades

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/gridnode/gridnode/test/harness"
)

// The fixtures' jobs and pipelines call this address.
const (
	servicesAddress = "127.0.0.1:8080"
	servicesURL     = "http://" + servicesAddress

	pages, heldPage = 4, 3
	heldStep        = "/steps/0"
)

// services is a paged source of one record a page, and a receiver of jobs.
type services struct {
	mu     sync.Mutex
	called []string
}

// startServices never answers the held page and step if hold is set.
func startServices(t *testing.T, hold bool) *services {
	s := &services{}
	listener, err := net.Listen("tcp", servicesAddress)
	harness.Must(t, err)
	routes := http.NewServeMux()
	routes.HandleFunc("/refuse", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "never", http.StatusBadRequest) })
	routes.HandleFunc("/steps/{step}", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		if s.note(r.URL.Path); hold && r.URL.Path == heldStep {
			<-r.Context().Done()
		}
	})
	routes.HandleFunc("/records", func(w http.ResponseWriter, r *http.Request) {
		page, _ := strconv.Atoi(r.URL.Query().Get("cursor"))
		page = max(page, 1)
		if s.note(fmt.Sprint("page ", page)); hold && page == heldPage {
			<-r.Context().Done()
		}
		next := "null"
		if page < pages {
			next = fmt.Sprintf(`"%d"`, page+1)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"data": [{"id": %d}], "next": %s}`, page, next)
	})
	server := &http.Server{Handler: routes}
	go server.Serve(listener) //nolint:errcheck // It ends with Close.
	t.Cleanup(func() { server.Close() })
	return s
}

func (s *services) note(call string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.called = append(s.called, call)
}

// calls returns those that begin with a character, in order.
func (s *services) calls(first byte) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.called), func(call string) bool { return call[0] != first })
}
