// Package httpcall holds the pipeline keys that HTTP sources and targets have in
// common, and turns them into calls of httpclient.
//
// It promises that each secret which goes into a request is known to the client,
// which keeps it out of errors, and that errors have the classes that feeds act on.
package httpcall

import (
	"errors"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// Auth is the auth key.
type Auth struct {
	Bearer pipeline.Template `key:"bearer" doc:"A token, sent as Authorization: Bearer."`
	Basic  *basic            `key:"basic" doc:"A name and a password."`
	APIKey *apiKey           `key:"api_key" doc:"A key, sent in a header or a query parameter."`
	OAuth2 *oauth2           `key:"oauth2" doc:"Access tokens that are fetched and renewed as needed."`
}

type basic struct {
	Username pipeline.Template `key:"username" required:"true" doc:"The name."`
	Password pipeline.Template `key:"password" doc:"The password."`
}

type apiKey struct {
	Header string            `key:"header" doc:"The header that carries the key."`
	Query  string            `key:"query" doc:"The query parameter that carries the key."`
	Value  pipeline.Template `key:"value" required:"true" doc:"The key."`
}

type oauth2 struct {
	TokenURL     pipeline.Template `key:"token_url" required:"true" doc:"The token endpoint."`
	ClientID     pipeline.Template `key:"client_id" required:"true" doc:"The client's id."`
	ClientSecret pipeline.Template `key:"client_secret" doc:"The client's secret."`
	Scopes       []string          `key:"scopes" doc:"The scopes to ask for."`
	RefreshToken pipeline.Template `key:"refresh_token" doc:"Selects the refresh token grant in place of client credentials."`
}

// Kinds counts the ways to authenticate that are given.
func (a *Auth) Kinds() (kinds int) {
	for _, given := range []bool{!a.Bearer.IsZero(), a.Basic != nil, a.APIKey != nil, a.OAuth2 != nil} {
		if given {
			kinds++
		}
	}
	return kinds
}

// Check finds the faults that the keys' types do not rule out.
func (a *Auth) Check(at pipeline.At) error {
	switch {
	case a.Kinds() != 1:
		return at.Errorf("auth needs exactly one of bearer, basic, api_key and oauth2")
	case a.APIKey != nil && (a.APIKey.Header == "") == (a.APIKey.Query == ""):
		return at.Key("api_key").Errorf("api_key needs either header or query, the name under which the key is sent")
	case a.APIKey != nil && a.APIKey.Header != "":
		return checkHeader(a.APIKey.Header, a.APIKey.Value, at.Key("api_key", "header"))
	case a.OAuth2 != nil:
		return checkURL(a.OAuth2.TokenURL, "token_url", at.Key("oauth2", "token_url"))
	}
	return nil
}

func (a *Auth) render(env pipeline.Env) (auth httpclient.Auth, err error) {
	text := func(t pipeline.Template) string {
		s, textErr := t.Text(env)
		err = errors.Join(err, textErr)
		return s
	}
	switch {
	case a == nil:
	case a.Basic != nil:
		auth.Basic = &httpclient.Basic{Username: text(a.Basic.Username), Password: text(a.Basic.Password)}
	case a.APIKey != nil:
		auth.APIKey = &httpclient.APIKey{Header: a.APIKey.Header, Query: a.APIKey.Query, Value: text(a.APIKey.Value)}
	case a.OAuth2 != nil:
		o := a.OAuth2
		auth.OAuth2 = &httpclient.OAuth2{Scopes: o.Scopes}
		auth.OAuth2.TokenURL, err = o.TokenURL.URL(env)
		auth.OAuth2.ClientID, auth.OAuth2.ClientSecret, auth.OAuth2.RefreshToken = text(o.ClientID), text(o.ClientSecret), text(o.RefreshToken)
	default:
		if auth.Bearer = text(a.Bearer); auth.Bearer == "" && err == nil {
			err = pipeline.Permanentf("the bearer token is empty")
		}
	}
	return auth, err
}
