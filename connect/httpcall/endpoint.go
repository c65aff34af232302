package httpcall

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// Endpoint is the keys that say whom to call and how to read the reply. A
// connector embeds it in its own declaration.
type Endpoint struct {
	URL        pipeline.Template               `key:"url" required:"true" doc:"The http or https URL."`
	Headers    pipeline.Map[pipeline.Template] `key:"headers" doc:"Request headers. One whose value is null is left out."`
	Auth       *Auth                           `key:"auth" doc:"One of bearer, basic, api_key and oauth2."`
	Timeout    time.Duration                   `key:"timeout" default:"1m" doc:"The time allowed for one request and its reply."`
	OnResponse []Rule                          `key:"on_response" doc:"Rules that override how a reply is read. The first that matches applies."`
}

// Check finds the faults that the keys' types do not rule out.
func (e *Endpoint) Check(at pipeline.At) error {
	faults := []error{checkURL(e.URL, "url", at.Key("url"))}
	for _, header := range e.Headers {
		faults = append(faults, checkHeader(header.Key, header.Value, at.Key("headers", header.Key)))
	}
	if e.Auth != nil {
		faults = append(faults, e.Auth.Check(at.Key("auth")))
	}
	if e.Timeout <= 0 {
		faults = append(faults, at.Key("timeout").Errorf("timeout must be more than zero"))
	}
	for i, rule := range e.OnResponse {
		faults = append(faults, rule.check(at.Key("on_response").Index(i)))
	}
	return errors.Join(faults...)
}

// Uses reports whether the URL or a header refers to the variable.
func (e *Endpoint) Uses(name string) bool {
	uses := e.URL.Uses(name)
	for _, header := range e.Headers {
		uses = uses || header.Value.Uses(name)
	}
	return uses
}

func checkURL(t pipeline.Template, key string, at pipeline.At) error {
	if text, ok := t.Literal(); ok {
		if _, err := httpclient.CheckURL(text); err != nil {
			return at.Errorf("%s %v", key, err)
		}
	}
	return nil
}

func checkHeader(name string, value pipeline.Template, at pipeline.At) error {
	text, _ := value.Literal()
	if err := httpclient.CheckHeader(http.Header{name: {text}}); err != nil {
		return at.Errorf("%v", err)
	}
	return nil
}

// Request fills in the templates. The connector adds its own parts in complete,
// from the environment given there, which notes the secrets that they use.
func (e *Endpoint) Request(env pipeline.Env, complete func(pipeline.Env, *httpclient.Request) error) (httpclient.Request, error) {
	req := httpclient.Request{Header: http.Header{}, Timeout: e.Timeout, RenewGrant: env.RenewGrant}
	if lookUp := env.Secret; lookUp != nil {
		env.Secret = func(name string) (string, error) {
			value, err := lookUp(name)
			req.Secrets, req.Named = req.Secrets.With(value), append(req.Named, value)
			return value, err
		}
	}
	text, err := e.URL.URL(env)
	if err != nil {
		return req, fmt.Errorf("url: %w", err)
	}
	if req.URL, err = httpclient.CheckURL(text); err != nil {
		return req, pipeline.Permanentf("url, once filled in, %w", err)
	}
	for _, header := range e.Headers {
		value, err := header.Value.Value(env)
		if err != nil {
			return req, fmt.Errorf("header %s: %w", header.Key, err)
		}
		if !value.IsNull() {
			req.Header.Set(header.Key, value.String())
		}
		if !header.Value.Uses("cursor") { // a continuation token is no credential
			req.Secrets = req.Secrets.WithHeader(header.Key, value.String())
		}
	}
	if req.Auth, err = e.Auth.render(env); err != nil {
		return req, fmt.Errorf("auth: %w", err)
	}
	err = complete(env, &req)
	req.Secrets = req.Confidential()
	return req, err
}

// Classify gives an error of httpclient the class that feeds act on.
func Classify(err error) error {
	failure, ok := errors.AsType[*httpclient.Error](err)
	switch {
	case ok && failure.Verdict == httpclient.Fail:
		return pipeline.Permanent(err)
	case ok && failure.Verdict == httpclient.Wait:
		return pipeline.WaitUntil(failure.Until, err)
	}
	return err
}
