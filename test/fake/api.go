package fake

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/gridnode/gridnode/test/harness"
)

// Pages describes a paginated API. Its records have the ids 1, 2, 3 and so on.
type Pages struct {
	Count, Size int
	// Delay is how long each answer takes.
	Delay time.Duration
}

// API serves Pages by cursor. A request is remembered as its page number, from 1.
type API struct {
	service[int]
	Pages Pages

	hurried atomic.Bool
}

type record struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

func recordWithID(id int) record { return record{id, "record " + strconv.Itoa(id)} }

// NewAPI starts an API that lasts as long as the test.
func NewAPI(t harness.T, pages Pages) *API {
	api := &API{Pages: pages}
	api.listen(t, api.serve)
	return api
}

func (a *API) serve(w http.ResponseWriter, r *http.Request) {
	page, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("cursor"), "1"))
	a.admit(r, page)
	if err != nil || page < 1 || page > a.Pages.Count {
		http.Error(w, "no such page", http.StatusBadRequest)
		return
	}
	if !a.hurried.Load() {
		time.Sleep(a.Pages.Delay)
	}
	var body struct {
		Data []record `json:"data"`
		Next *string  `json:"next"`
	}
	for i := range a.Pages.Size {
		body.Data = append(body.Data, recordWithID((page-1)*a.Pages.Size+i+1))
	}
	if page < a.Pages.Count {
		body.Next = new(strconv.Itoa(page + 1))
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may have been killed
}

// Hurry makes the API answer without its delay from now on.
func (a *API) Hurry() { a.hurried.Store(true) }

// HoldPage holds the next request for a page.
func (a *API) HoldPage(page int) *Hold[int] {
	return a.HoldFirst(func(asked int) bool { return asked == page })
}

// Records returns how many records the API has.
func (a *API) Records() int { return a.Pages.Count * a.Pages.Size }

// Pipeline returns a definition that copies the API to a JSON Lines file.
func (a *API) Pipeline(name, path string) string {
	return fmt.Sprintf(`name: %s
source:
  http:
    url: %s/records
    records: $.data
    paginate: {by: cursor, from: $.next, param: cursor}
    timeout: 5m
targets:
  - file: {path: %q}
`, name, a.URL, path)
}

// CheckCopy returns an error unless a JSON Lines file has every record once, in order.
func (a *API) CheckCopy(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	count := 0
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		count++
		var got record
		if err := json.Unmarshal(lines.Bytes(), &got); err != nil || got != recordWithID(count) {
			return fmt.Errorf("line %d of %s is %q, want record %d", count, path, lines.Text(), count)
		}
	}
	if err := lines.Err(); err != nil {
		return err
	}
	if count != a.Records() {
		return fmt.Errorf("%s has %d records, want %d", path, count, a.Records())
	}
	return nil
}
