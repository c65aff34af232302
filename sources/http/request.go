package httpsource

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
)

const formType = "application/x-www-form-urlencoded"

// request builds the request for the page at a position.
func (s *source) request(env pipeline.Env, at position) (httpclient.Request, error) {
	env.Cursor = record.Null()
	if s.Paginate.counts() {
		env.Cursor = s.Paginate.number(at)
	}
	req, err := s.Request(env, s.complete)
	if err != nil || at.Next == "" {
		return req, err
	}
	// Only a request that has been built tells which secrets the position leaves out.
	next, err := at.Next.reveal(req.Secrets)
	if err != nil {
		return req, err
	}
	if s.Paginate.followsURLs() {
		return movedTo(req, next)
	}
	if env.Cursor, err = record.ParseJSON([]byte(next)); err != nil {
		return req, errDamagedPosition
	}
	filled, err := s.Request(env, s.complete)
	if err == nil && httpclient.Origin(filled.URL) != httpclient.Origin(req.URL) {
		err = pipeline.Permanentf("${cursor} may not change the host in url")
	}
	return filled, err
}

// movedTo sends the request to a URL that a reply gave. That URL is complete, so
// the query key adds nothing to it.
func movedTo(req httpclient.Request, text string) (httpclient.Request, error) {
	next, err := httpclient.CheckURL(text)
	if err != nil {
		return req, errDamagedPosition
	}
	from, to := httpclient.Origin(req.URL), httpclient.Origin(next)
	switch {
	case from == to:
		next.User = req.URL.User
	case len(req.Secrets) > 0 || req.Auth != (httpclient.Auth{}):
		return req, pipeline.Permanentf("the next page is on %s, but the source's credentials are for %s and are not sent elsewhere",
			req.Secrets.Redact(to), req.Secrets.Redact(from))
	default:
		for name := range req.Header {
			if name != "Accept" && name != "Content-Type" && name != "User-Agent" {
				req.Header.Del(name)
			}
		}
	}
	req.URL = next
	return req, nil
}

// complete adds the source's own keys to a request.
func (s *source) complete(env pipeline.Env, req *httpclient.Request) error {
	req.Method, req.Permit = s.Method, env.Permit
	if req.Header.Get("Accept") == "" {
		req.Header.Set("Accept", "application/json, */*;q=0.5")
	}
	for _, param := range s.Query {
		var texts []string
		for _, template := range param.Value {
			value, err := template.Value(env)
			if err != nil {
				return fmt.Errorf("query parameter %s: %w", param.Key, err)
			}
			texts = appendTexts(texts, value)
		}
		req.URL = httpclient.WithParam(req.URL, param.Key, texts...)
	}
	if s.Paginate.Param != "" && !env.Cursor.IsNull() {
		req.URL = httpclient.WithParam(req.URL, s.Paginate.Param, env.Cursor.String())
	}
	if s.Body.IsZero() {
		return nil
	}
	body, err := s.Body.Value(env)
	if err == nil {
		err = pipeline.Permanent(setBody(req, body))
	}
	if err != nil {
		return fmt.Errorf("body: %w", err)
	}
	return nil
}

// appendTexts appends what a parameter sends for a value: nothing for null, and
// each item of a list.
func appendTexts(texts []string, value record.Value) []string {
	switch {
	case value.IsNull():
		return texts
	case value.IsArray():
		for _, item := range value.Members {
			texts = appendTexts(texts, item)
		}
		return texts
	}
	return append(texts, value.String())
}

func setBody(req *httpclient.Request, body record.Value) error {
	if body.Kind() != record.KindJSON {
		return errors.New("must be a mapping or a list; write JSON without quotes around it")
	}
	contentType := req.Header.Get("Content-Type")
	if contentType == "" {
		req.Header.Set("Content-Type", "application/json")
	}
	if !strings.HasPrefix(strings.ToLower(contentType), formType) {
		req.Body = body.AppendJSON(nil)
		return nil
	}
	if !body.IsObject() {
		return errors.New("a form must be a mapping")
	}
	form := url.Values{}
	for name, value := range body.Members {
		form[name] = appendTexts(nil, value)
	}
	req.Body = []byte(form.Encode())
	return nil
}
