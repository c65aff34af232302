package grid

import "testing"

func TestLargeRequestIsNotStarvedByEndings(t *testing.T) {
	for _, c := range []struct {
		name                 string
		ending, first, taken int
	}{
		{"beside a small ending", 16, commandBytes + 1, 1},
		{"beside a large ending", 2 * commandBytes, 2 * commandBytes, 1},
		{"as large as can be", commandBytes, MaxChangeBytes, 1},
		{"too large for one log entry together", MaxChangeBytes, MaxChangeBytes, 0},
		{"small ones share", 16, 16, 2},
	} {
		s := newScheduler(&Grid{})
		d := s.desk(0)
		d.endings = endings{make(writer, c.ending), []*task{{endBytes: c.ending}}}
		d.requests = []*request{{operations: make([]byte, c.first)}, {operations: make([]byte, 16)}}
		if f := s.board(d, moment{}, false); len(f.requests) != c.taken || len(f.endings.tasks) != 1 {
			t.Errorf("%s: the command has %d requests and %d endings, want %d and 1", c.name, len(f.requests), len(f.endings.tasks), c.taken)
		}
	}
}
