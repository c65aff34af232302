package grid

// maxNotices bounds the ends that wait to be told, since a log that blocks must not hold up the partitions.
const maxNotices = 4096

// OnEnd has a function told of a kind's jobs that fail, in place of the log, and of any
// other end of those that a Change enqueued with a Key. It is called on the node
// that wrote the end, so once in the cluster, or not at all if that node dies first.
// OnEnd comes after Register, and before the node starts.
func (g *Grid) OnEnd(kind string, tell func(Status)) { g.kinds[kind].onEnd = tell }

// notice keeps the status of a job that has just ended, if someone is to be told.
func (r *replica) notice(seq uint64) {
	l := r.ledger
	s := l.view(seq)
	if s.state != Failed && !s.flags.has(flagNamed) {
		return
	}
	var w writer
	l.writeStatus(&w, seq, s, s.flags.has(flagNamed))
	status := reader(w)
	r.effects.ended = append(r.effects.ended, new(status.status(r.partition)))
}

func (g *Grid) post(ended []*Status) {
	for _, job := range ended {
		if job.State == Failed && g.kinds[job.Kind] != nil {
			g.scheduler.mu.Lock()
			g.kinds[job.Kind].vitals.Failures++
			g.scheduler.mu.Unlock()
		}
		select {
		case g.notices <- job:
		default:
			g.untold.Add(1)
		}
	}
}

func (g *Grid) runNotices() {
	for {
		select {
		case job := <-g.notices:
			g.tell(job)
		case <-g.life.Done():
			for len(g.notices) > 0 {
				g.tell(<-g.notices)
			}
			return
		}
	}
}

func (g *Grid) tell(job *Status) {
	if k := g.kinds[job.Kind]; k != nil && k.onEnd != nil {
		k.onEnd(*job)
	} else if job.State == Failed {
		g.logFailure(job)
	}
	if len(g.notices) == 0 {
		if untold := g.untold.Swap(0); untold > 0 {
			g.config.Logger.Warn("jobs ended faster than the log could take them; `gridnode jobs --state failed` lists those that failed", "unlogged", untold)
		}
	}
}

func (g *Grid) logFailure(job *Status) {
	g.config.Logger.Warn("a job has failed", "job", job.ID.String(), "kind", job.Kind, "partition", job.ID.Partition,
		"attempts", job.Attempts, job.Trace.LogAttr(), "error", job.Error)
}
