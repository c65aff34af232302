package harness

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

var httpClient = &http.Client{Timeout: Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// Request is one REST call. A Body of type string is sent as it is, any other as JSON.
type Request struct {
	Method, Path string
	Header       map[string]string
	Body         any
}

// StatusError is an answer other than 2xx.
type StatusError struct {
	Call   string
	Status int
	Header http.Header
	Body   string
}

func (e *StatusError) Error() string { return fmt.Sprintf("%s: %d %s", e.Call, e.Status, e.Body) }

// Get reads a path into reply, which may be nil. Any goroutine may call it.
func (n *Node) Get(path string, reply any) error {
	return n.Do(n.cluster.t.Context(), Request{Method: http.MethodGet, Path: path}, reply)
}

// Post sends a body and reads the answer into reply. Any goroutine may call it.
func (n *Node) Post(path string, body, reply any) error {
	return n.Do(n.cluster.t.Context(), Request{Method: http.MethodPost, Path: path, Body: body}, reply)
}

// Do makes a call. Any goroutine may call it.
func (n *Node) Do(ctx context.Context, r Request, reply any) error {
	request, err := r.prepare(ctx, n.URL())
	if err != nil {
		return err
	}
	call := fmt.Sprintf("%s %s on %s", r.Method, r.Path, n.Name)
	response, err := httpClient.Do(request)
	if err != nil {
		return fmt.Errorf("%s: %w", call, err)
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil {
		return fmt.Errorf("%s: %w", call, err)
	}
	if response.StatusCode/100 != 2 {
		return &StatusError{call, response.StatusCode, response.Header, string(answer)}
	}
	if reply == nil {
		return nil
	}
	if err := json.Unmarshal(answer, reply); err != nil {
		return fmt.Errorf("%s: %w in %.200s", call, err, answer)
	}
	return nil
}

func (r Request) prepare(ctx context.Context, base string) (*http.Request, error) {
	var body []byte
	switch value := r.Body.(type) {
	case nil:
	case string:
		body = []byte(value)
	default:
		var err error
		if body, err = json.Marshal(value); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, r.Method, base+r.Path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if r.Body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	for name, value := range r.Header {
		request.Header.Set(name, value)
	}
	return request, nil
}

// PutPipeline stores a definition. Any goroutine may call it.
func (n *Node) PutPipeline(name, definition string) error {
	return n.Do(n.cluster.t.Context(), Request{
		Method: http.MethodPut, Path: "/v1/pipelines/" + name,
		Header: map[string]string{"Content-Type": "application/yaml"}, Body: definition,
	}, nil)
}

// SubmitBatch returns the ids of the jobs, or an error unless all were accepted.
// Any goroutine may call it.
func (n *Node) SubmitBatch(ctx context.Context, jobs []Submission) ([]string, error) {
	var receipts List[struct {
		ID    string `json:"id"`
		Error any    `json:"error"`
	}]
	request := Request{Method: http.MethodPost, Path: "/v1/jobs/batch", Body: map[string]any{"jobs": jobs}}
	if err := n.Do(ctx, request, &receipts); err != nil {
		return nil, err
	}
	if len(receipts.Items) != len(jobs) {
		return nil, fmt.Errorf("%s gave %d receipts for %d jobs", n.Name, len(receipts.Items), len(jobs))
	}
	ids := make([]string, len(jobs))
	for i, receipt := range receipts.Items {
		if receipt.ID == "" {
			return nil, fmt.Errorf("%s refused job %d of a batch: %v", n.Name, i, receipt.Error)
		}
		ids[i] = receipt.ID
	}
	return ids, nil
}
