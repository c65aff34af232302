package httpclient

import (
	"encoding/base64"
	"net/http"
	"net/url"
)

// Auth is how a request proves who sends it. At most one field is set.
type Auth struct {
	Bearer string
	Basic  *Basic
	APIKey *APIKey
	OAuth2 *OAuth2
}

// Basic is a name and a password.
type Basic struct{ Username, Password string }

// APIKey is a value sent in the named header, or else in the named query parameter.
type APIKey struct{ Header, Query, Value string }

func (b *Basic) encoded() string {
	return base64.StdEncoding.EncodeToString([]byte(b.Username + ":" + b.Password))
}

// auth is Auth, or else the name and password in the URL.
func (r *Request) auth() Auth {
	if r.Auth != (Auth{}) || r.URL.User == nil {
		return r.Auth
	}
	password, _ := r.URL.User.Password()
	return Auth{Basic: &Basic{r.URL.User.Username(), password}}
}

// Confidential is Secrets with the request's credentials, which are secret even
// where a user wrote them out.
func (r *Request) Confidential() Secrets {
	switch auth := r.auth(); {
	case auth.Basic != nil && auth.Basic.Password == "":
		// Some APIs take their key as the name.
		return r.Secrets.With(auth.Basic.encoded(), auth.Basic.Username)
	case auth.Basic != nil:
		return r.Secrets.With(auth.Basic.encoded(), auth.Basic.Password)
	case auth.APIKey != nil:
		return r.Secrets.With(auth.APIKey.Value)
	case auth.OAuth2 != nil:
		return r.Secrets.With(auth.OAuth2.secrets()...)
	default:
		return r.Secrets.With(auth.Bearer)
	}
}

// signed returns the request with its credentials in place.
func (r Request) signed() Request {
	switch auth := r.auth(); {
	case auth.Bearer != "":
		return r.withHeader("Authorization", "Bearer "+auth.Bearer)
	case auth.Basic != nil:
		return r.withHeader("Authorization", "Basic "+auth.Basic.encoded())
	case auth.APIKey != nil && auth.APIKey.Header != "":
		return r.withHeader(auth.APIKey.Header, auth.APIKey.Value)
	}
	r.URL = r.Auth.signURL(r.URL)
	return r
}

func (a Auth) signURL(u *url.URL) *url.URL {
	if a.APIKey == nil || a.APIKey.Query == "" {
		return u
	}
	return WithParam(u, a.APIKey.Query, a.APIKey.Value)
}

func (r Request) withHeader(name, value string) Request {
	if r.Header = r.Header.Clone(); r.Header == nil {
		r.Header = http.Header{}
	}
	r.Header.Set(name, value)
	return r
}
