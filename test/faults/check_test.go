package faults

import (
	"testing"
	"time"
)

const illegal = "not linearizable"

func TestCheckKey(t *testing.T) {
	submit, lost := keyCall{Submits: true, ID: "a"}, keyCall{Submits: true, Lost: true}
	fresh, nothing := keyCall{Submits: true, ID: "a", Fresh: true}, keyCall{}
	queued, done := keyCall{ID: "a", Unfinished: true}, keyCall{ID: "a", End: "succeeded"}
	for _, test := range []struct {
		name  string
		calls []keyCall
		apart time.Duration
		want  string
	}{
		{"a job's life", []keyCall{nothing, fresh, queued, submit, done, done}, 2, ""},
		{"a lost submission lands late", []keyCall{lost, nothing, queued}, 2, ""},
		{"a lost submission never lands", []keyCall{lost, nothing, fresh}, 2, ""},
		{"a look overlaps the submission", []keyCall{submit, nothing}, 0, ""},
		{"retention ends the key", []keyCall{submit, nothing, {Submits: true, ID: "b"}}, retention, ""},
		{"an acknowledged job is missing", []keyCall{submit, nothing}, 2, illegal},
		{"a job that was seen goes", []keyCall{lost, queued, nothing}, 2, illegal},
		{"a job comes from nowhere", []keyCall{queued, submit}, 2, illegal},
		{"a key makes two jobs", []keyCall{submit, {Submits: true, ID: "b"}}, 2, illegal},
		{"two submissions are the first", []keyCall{fresh, fresh}, 0, illegal},
		{"a stale read", []keyCall{submit, done, queued}, 2, illegal},
		{"a job ends twice", []keyCall{submit, done, {ID: "a", End: "cancelled"}}, 2, illegal},
	} {
		t.Run(test.name, func(t *testing.T) {
			for i := range test.calls {
				test.calls[i].sent, test.calls[i].answered = instant(i)*test.apart, instant(i)*test.apart+1
			}
			expect(t, checkKey("k", test.calls), test.want)
		})
	}
}

func TestCheckAccount(t *testing.T) {
	sees := func(rows ...int64) accountCall { return accountCall{Action: read, Rows: rows} }
	add5, lost5 := accountCall{Action: add, Amount: 5, Changed: 2}, accountCall{Action: add, Amount: 5, Lost: true}
	swaps := func(from, to, changed int64) accountCall {
		return accountCall{Action: swap, Expected: from, Amount: to, Changed: changed}
	}
	for _, test := range []struct {
		name  string
		calls []accountCall
		want  string
	}{
		{"an account's life", []accountCall{sees(), swaps(0, 1, 0), add5, swaps(4, 1, 0), swaps(5, 9, 2), sees(9, -9)}, ""},
		{"a lost write lands late", []accountCall{lost5, sees(), sees(5, -5)}, ""},
		{"a lost write never lands", []accountCall{lost5, add5, sees(5, -5)}, ""},
		{"an acknowledged write is missing", []accountCall{add5, sees()}, illegal},
		{"a lost write lands twice", []accountCall{lost5, sees(10, -10)}, illegal},
		{"a lost write is undone", []accountCall{lost5, sees(5, -5), sees()}, illegal},
		{"half a transaction shows", []accountCall{add5, add5, sees(10, -5)}, illegal},
		{"two swaps win", []accountCall{add5, swaps(5, 6, 2), swaps(5, 7, 2)}, illegal},
		{"a swap denies its effect", []accountCall{add5, swaps(5, 6, 0), sees(6, -6)}, illegal},
	} {
		t.Run(test.name, func(t *testing.T) {
			for i := range test.calls {
				test.calls[i].sent, test.calls[i].answered = instant(2*i), instant(2*i+1)
			}
			expect(t, checkAccount("a", test.calls), test.want)
		})
	}
}

func TestCheckRequests(t *testing.T) {
	const start, attempts, budget, broken = time.Minute, 3, 5, 9
	crash := fault{severity: harsh, began: start, end: start + time.Second}
	for _, test := range []struct {
		name   string
		pages  []int
		faults []fault
		want   string
	}{
		{"no repeat", []int{0, 1, 2}, nil, ""},
		{"a repeat for each crash", []int{0, 0, 1, 1}, []fault{crash, crash}, ""},
		{"a broken page is tried again", []int{broken, broken, broken}, nil, ""},
		{"two repeats for one crash", []int{0, 0, 1, 1}, []fault{crash}, "no crash explains"},
		{"a repeat for a graceful exit", []int{0, 0}, []fault{{severity: gentle, end: never}}, "no crash explains"},
		{"a crash long before", []int{0, 0}, []fault{{severity: harsh, end: time.Second}}, "no crash explains"},
		{"a crash afterwards", []int{0, 0}, []fault{{severity: harsh, began: 2 * start, end: never}}, "no crash explains"},
		{"too many attempts", []int{broken, broken, broken, broken}, nil, "more than 3 times"},
		{"too many requests", []int{0, 1, 2, 3, 4, 5}, nil, "its limit is 5"},
	} {
		t.Run(test.name, func(t *testing.T) {
			var requests []request
			for i, page := range test.pages {
				requests = append(requests, request{page: page, arrived: start + instant(i)})
			}
			_, err := checkRequests(requests, attempts, budget, broken, test.faults)
			expect(t, err, test.want)
		})
	}
}

func TestCheckCopy(t *testing.T) {
	want := []int{1, 2, 3}
	expect(t, checkCopy([]int{1, 2, 3}, want), "")
	for _, got := range [][]int{nil, {1, 3}, {1, 2, 2, 3}, {1, 3, 2}, {1, 2, 3, 4}} {
		expect(t, checkCopy(got, want), "should have 3")
	}
}

func TestLevel(t *testing.T) {
	for want, mebibytes := range map[string][]int64{
		"":                             {1, 50, 90, 100, 110, 95, 900, 100, 105, 90, 100, 700},
		"grew from 250 MiB to 550 MiB": {50, 100, 150, 200, 250, 300, 350, 400, 450, 500, 550, 600},
		"too few":                      {1},
	} {
		for i := range mebibytes {
			mebibytes[i] <<= 20
		}
		_, _, err := level(mebibytes)
		expect(t, err, want)
	}
}
