package web

import (
	"net/http"
	"slices"
	"testing"
)

type headerLog struct {
	http.ResponseWriter
	written []int
}

func (l *headerLog) WriteHeader(status int) { l.written = append(l.written, status) }

func TestACallerThatHangsUpGetsNoSecondStatus(t *testing.T) {
	log := &headerLog{}
	w := &statusWriter{ResponseWriter: log}
	w.WriteHeader(http.StatusAccepted)
	w.WriteHeader(499)
	if !slices.Equal(log.written, []int{http.StatusAccepted}) {
		t.Errorf("net/http was given %v", log.written)
	}
}
