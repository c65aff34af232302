package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"net/http"

	"github.com/gridnode/gridnode/api"
)

var plainClient = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}}

// rest makes one call to one node, with no idempotency key and no second try.
// An answer other than 2xx is an *api.Problem.
func rest(ctx context.Context, n *node, method, path string, body, reply any) error {
	var content []byte
	if body != nil {
		content = encode(body)
	}
	request, err := http.NewRequestWithContext(ctx, method, n.url()+path, bytes.NewReader(content))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	response, err := plainClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case response.StatusCode/100 != 2:
		return &api.Problem{Status: response.StatusCode, Detail: method + " " + path + " on " + n.name + ": " + string(answer)}
	case reply == nil:
		return nil
	}
	return json.Unmarshal(answer, reply)
}

func encode(value any) json.RawMessage {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// outcome is what the caller of a write knows about it.
type outcome int

const (
	// unknown writes may take effect at any later time, or never.
	unknown outcome = iota
	accepted
	refused
)

func outcomeOf(err error) outcome {
	switch {
	case err == nil:
		return accepted
	case api.StatusOf(err)/100 == 4:
		return refused
	}
	return unknown
}
