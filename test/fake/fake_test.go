package fake

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
)

// The checks in this package judge the product, so each is shown to fail when it should.

func TestCheckOrder(t *testing.T) {
	for name, test := range map[string]struct {
		numbers []int
		ok      bool
	}{
		"in order":     {[]int{0, 1, 2}, true},
		"one repeat":   {[]int{0, 1, 1, 2}, true},
		"two repeats":  {[]int{0, 0, 1, 1, 2}, false},
		"a late rerun": {[]int{0, 1, 0, 2}, false},
		"swapped":      {[]int{0, 2, 1}, false},
		"a gap":        {[]int{0, 2}, false},
		"cut short":    {[]int{0, 1}, false},
	} {
		var calls []Call
		for i, number := range test.numbers {
			calls = append(calls, Call{Step: Step{Number: number}, JobID: strconv.Itoa(number), Fence: uint64(i)})
		}
		if err := CheckOrder(calls, 3, 1); (err == nil) != test.ok {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if CheckOrder([]Call{{Fence: 7}, {Fence: 7}}, 1, 1) == nil {
		t.Error("a rerun under the same fence passed")
	}
}

func TestCheckCopy(t *testing.T) {
	const one, two = `{"id":1,"name":"record 1"}` + "\n", `{"id":2,"name":"record 2"}` + "\n"
	api := &API{Pages: Pages{Count: 2, Size: 1}}
	path := filepath.Join(t.TempDir(), "copy.jsonl")
	for text, ok := range map[string]bool{one + two: true, one: false, two + one: false, one + one + two: false, one + two[:9]: false} {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
		if err := api.CheckCopy(path); (err == nil) != ok {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
