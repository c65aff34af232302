package grid

import "testing"

func TestSlowJobsGetNoMoreThanTheirShareOfWorkers(t *testing.T) {
	for _, quickJobs := range []int{100, 0} {
		s := newScheduler(&Grid{config: Config{Workers: 4}})
		slow, quick := s.desk(0), s.desk(1)
		slow.term, slow.outlook.runnable, slow.tasks, s.pool.running = 1, 100, map[uint64]*task{1: {}, 2: {}}, 2
		quick.term, quick.outlook.runnable, quick.quick = 1, quickJobs, true
		s.shareWorkers(moment{})
		if want := min(quickJobs, 2); quick.grant != want || slow.grant != 2-want {
			t.Errorf("beside %d quick jobs, the free workers went %d to them and %d to the slow", quickJobs, quick.grant, slow.grant)
		}
	}
}
