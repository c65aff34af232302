package harness

import (
	"encoding/json"
	"fmt"
	"slices"
)

// These shapes repeat those of package api on purpose: a renamed field breaks
// users' programs, so it has to break the tests too.

// Submission is the body of POST /v1/jobs.
type Submission struct {
	Kind        string `json:"kind"`
	Payload     any    `json:"payload,omitempty"`
	Code        string `json:"partition_code,omitempty"`
	Key         string `json:"idempotency_key,omitempty"`
	MaxAttempts int    `json:"max_attempts,omitempty"`
	Backoff     string `json:"backoff,omitempty"`
	RunAt       string `json:"run_at,omitempty"`
	Timeout     string `json:"timeout,omitempty"`
}

// Job is a job as the API reports it.
type Job struct {
	ID        string          `json:"id"`
	Kind      string          `json:"kind"`
	State     string          `json:"state"`
	Partition int             `json:"partition"`
	Code      string          `json:"partition_code"`
	Node      string          `json:"node"`
	Attempts  int             `json:"attempts"`
	Result    json.RawMessage `json:"result"`
	Error     string          `json:"error"`
}

// Feed is a feed as the API reports it.
type Feed struct {
	ID        string  `json:"id"`
	Pipeline  string  `json:"pipeline"`
	State     string  `json:"state"`
	Partition int     `json:"partition"`
	Node      string  `json:"node"`
	Pages     int     `json:"pages"`
	Records   Records `json:"records"`
	Error     string  `json:"error"`
}

// Records are a feed's counts.
type Records struct {
	Read      int `json:"read"`
	Filtered  int `json:"filtered"`
	Rejected  int `json:"rejected"`
	Pending   int `json:"pending"`
	Delivered int `json:"delivered"`
}

// Counts are the cluster's jobs in each state.
type Counts struct {
	Queued    int `json:"queued"`
	Running   int `json:"running"`
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	Cancelled int `json:"cancelled"`
}

// List is one page of a listing.
type List[Item any] struct {
	Items []Item `json:"items"`
	Next  string `json:"next"`
}

// View is the answer of GET /v1/cluster.
type View struct {
	ID         string      `json:"id"`
	Settled    bool        `json:"settled"`
	Nodes      []Member    `json:"nodes"`
	Partitions []Placement `json:"partitions"`
}

// Member is a node in a View.
type Member struct {
	ID    string `json:"id"`
	Name  string `json:"name"`
	HTTP  string `json:"http"`
	State string `json:"state"`
}

// Placement is a partition in a View.
type Placement struct {
	ID       int      `json:"id"`
	Owner    string   `json:"owner"`
	Replicas []string `json:"replicas"`
	Move     string   `json:"move"`
}

// Names returns the sorted names of the nodes in a state.
func (v View) Names(state string) []string {
	var names []string
	for _, member := range v.Nodes {
		if member.State == state {
			names = append(names, member.Name)
		}
	}
	slices.Sort(names)
	return names
}

// Shares returns how many partitions each node owns.
func (v View) Shares() map[string]int {
	shares := map[string]int{}
	for _, p := range v.Partitions {
		shares[p.Owner]++
	}
	return shares
}

// CheckEven returns an error unless the live nodes own all partitions, in shares within one of each other.
func (v View) CheckEven() error {
	shares, alive := v.Shares(), v.Names("alive")
	least, owned := len(v.Partitions)/len(alive), 0
	for _, name := range alive {
		if owned += shares[name]; shares[name] != least && shares[name] != least+1 {
			return fmt.Errorf("%s owns %d partitions, want %d or one more: %v", name, shares[name], least, shares)
		}
	}
	if owned != len(v.Partitions) {
		return fmt.Errorf("the live nodes own %d of %d partitions: %v", owned, len(v.Partitions), shares)
	}
	return nil
}
