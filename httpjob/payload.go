package httpjob

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/gridnode/gridnode/connect/httpclient"
)

// ownHeaders is the prefix of the headers that describe the attempt.
const ownHeaders = "Gridnode-"

type payload struct {
	URL     string            `json:"url"`
	Method  string            `json:"method"`
	Headers map[string]string `json:"headers"`
	Body    jsontext.Value    `json:"body"`
}

// Validate reports why a payload could never be sent, so that it can be refused
// at submission. The error quotes no URL and no header value.
func Validate(data []byte) error {
	_, err := parse(data)
	return err
}

func parse(data []byte) (httpclient.Request, error) {
	var (
		p   payload
		req httpclient.Request
	)
	if jsontext.Value(data).Kind() != '{' {
		return req, errors.New(`payload must be an object such as {"url": "https://example.com/hook"}`)
	}
	err := json.Unmarshal(data, &p, json.RejectUnknownMembers(true))
	if err != nil {
		return req, explain(err)
	}
	if p.URL == "" {
		return req, errors.New("payload.url is required")
	}
	if req.URL, err = httpclient.CheckURL(p.URL); err != nil {
		return req, fmt.Errorf("payload.url %w", err)
	}
	req.Method = http.MethodPost
	if p.Method != "" {
		if req.Method, err = httpclient.CheckMethod(p.Method); err != nil {
			return req, fmt.Errorf("payload.method %w", err)
		}
	}
	req.Header = make(http.Header, len(p.Headers)+5)
	if len(p.Body) > 0 && p.Body.Kind() != 'n' {
		req.Body = p.Body
		req.Header.Set("Content-Type", "application/json")
	}
	// A payload does not say which of its values are credentials.
	req.Secrets = req.Secrets.WithQuery(req.URL)
	for name, value := range p.Headers {
		if name = http.CanonicalHeaderKey(name); strings.HasPrefix(name, ownHeaders) {
			return req, fmt.Errorf("payload.headers: %s is not allowed, since the node sets the %s headers", name, ownHeaders)
		}
		req.Header.Set(name, value)
		req.Secrets = req.Secrets.WithHeader(name, value)
	}
	if err := httpclient.CheckHeader(req.Header); err != nil {
		return req, fmt.Errorf("payload.headers: %w", err)
	}
	return req, nil
}

// explain words a decoding error in the payload's own terms.
func explain(err error) error {
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return fmt.Errorf("payload is not valid JSON: %w", err)
	}
	place := "payload" + strings.ReplaceAll(string(wrong.JSONPointer), "/", ".")
	switch {
	case errors.Is(err, json.ErrUnknownName):
		return fmt.Errorf("%s is unknown: the keys are url, method, headers and body", place)
	case place == "payload.headers":
		return errors.New("payload.headers must be an object of strings")
	}
	return fmt.Errorf("%s must be a string", place)
}
