package pipeline

import (
	"cmp"
	"runtime"

	"golang.org/x/sync/semaphore"
)

const (
	// DefaultPoolBytes is the input that all gates of a node hold at once, unless set otherwise.
	DefaultPoolBytes = 64 << 20
	// keptWorkspaceBytes is the largest chunk after which a workspace is reused; one giant record must not pin its memory.
	keptWorkspaceBytes = 8 << 20
)

// Pool is what the gates of a node share: a bound on the bytes in them, and a workspace for each CPU.
type Pool struct {
	limit      int64
	bytes      *semaphore.Weighted
	workspaces chan *workspace
}

// NewPool returns a pool that admits this many bytes of input at once, or DefaultPoolBytes for 0.
func NewPool(bytes int64) *Pool {
	bytes = cmp.Or(bytes, DefaultPoolBytes)
	p := &Pool{limit: bytes, bytes: semaphore.NewWeighted(bytes), workspaces: make(chan *workspace, runtime.GOMAXPROCS(0))}
	for range cap(p.workspaces) {
		p.workspaces <- new(workspace)
	}
	return p
}

// weight is what a chunk takes from the bound. One larger than the bound runs alone.
func (p *Pool) weight(c *Chunk) int64 { return min(int64(c.Bytes), p.limit) }

// share is the most that one gate holds, so that a feed whose commits stall leaves room for the others.
func (p *Pool) share() int64 { return max(p.limit/4, 1) }
