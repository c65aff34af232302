package grid

import "slices"

// endings are encoded opEnd operations, and the tasks that they end.
type endings struct {
	operations writer
	tasks      []*task
}

// take removes endings that fit in one command beside a request, and one at least.
func (e *endings) take() endings {
	n, size := 0, 0
	for ; n < len(e.tasks) && (n == 0 || size+e.tasks[n].endBytes <= commandBytes); n++ {
		size += e.tasks[n].endBytes
	}
	taken := endings{e.operations[:size:size], e.tasks[:n:n]}
	if *e = (endings{e.operations[size:], e.tasks[n:]}); len(e.tasks) == 0 {
		*e = endings{}
	}
	return taken
}

func (e *endings) prepend(first endings) {
	*e = endings{slices.Concat(first.operations, e.operations), slices.Concat(first.tasks, e.tasks)}
}

// forget drops tasks whose end has been committed.
func (s *scheduler) forget(d *desk, ended []*task) {
	for _, t := range ended {
		delete(d.tasks, t.fence)
	}
	if s.progress != nil {
		close(s.progress)
		s.progress = nil
	}
}

// forwardEndings sends the results of jobs that finished here to their new owner.
func (s *scheduler) forwardEndings(d *desk) {
	if d.forwarding || len(d.endings.tasks) == 0 {
		return
	}
	d.forwarding = true
	sent := d.endings.take()
	s.grid.background.Go(func() {
		message := append(newWrite(len(sent.tasks), false, len(sent.operations)), sent.operations...)
		_, err := s.grid.sendOne(s.grid.life, callWrite, d.partition, message)
		s.mu.Lock()
		defer s.mu.Unlock()
		d.forwarding = false
		if err == nil {
			s.forget(d, sent.tasks)
		} else {
			d.endings.prepend(sent)
		}
		signal(s.wake)
	})
}
