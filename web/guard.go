package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-chi/chi/v5"

	"github.com/gridnode/gridnode/config"
	"github.com/gridnode/gridnode/httpjob"
)

// Tokens are the bearer tokens of each role. Without a full one the API asks for
// none, and answers only to loopback names.
type Tokens struct{ Full, Submit, Read []string }

// grant holds a digest, so that comparing takes the same time for any length.
type grant struct {
	digest [sha256.Size]byte
	role   role
}

func (t Tokens) grants() (grants []grant) {
	for role, tokens := range map[role][]string{roleFull: t.Full, roleSubmit: t.Submit, roleRead: t.Read} {
		for _, token := range tokens {
			grants = append(grants, grant{sha256.Sum256([]byte(token)), role})
		}
	}
	return grants
}

type (
	roleKey    struct{}
	trustedKey struct{}
)

// Trusted marks the context of a request that the node's own process makes, which needs no token.
func Trusted(ctx context.Context) context.Context { return context.WithValue(ctx, trustedKey{}, true) }

// roleOf returns the role of the caller of a handler.
func roleOf(ctx context.Context) role {
	held, _ := ctx.Value(roleKey{}).(role)
	return held
}

// guard lets a request through to next if its caller has the role of its route.
func (s *server) guard(routes chi.Routes, next http.Handler) http.Handler {
	grants := s.Tokens.grants()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		held := roleFull
		switch {
		case r.Context().Value(trustedKey{}) != nil:
		case len(grants) > 0:
			// A browser adds no bearer token by itself, so Origin and Host do not matter.
			held = bearerRole(r, grants)
		default:
			if p := foreign(r); p != nil && (!isNavigation(r) || s.roleFor(routes, r) != roleNone) {
				p.write(w)
				return
			}
			// Whoever submitted the job may have held only that role, at another node.
			if r.Header.Get(httpjob.IDHeader) != "" {
				held = roleSubmit
			}
		}
		if held != roleFull {
			if needed := s.roleFor(routes, r); held < needed {
				deny(w, r, held, needed)
				return
			}
		}
		next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), roleKey{}, held)))
	})
}

func bearerRole(r *http.Request, grants []grant) role {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return roleNone
	}
	digest, held := sha256.Sum256([]byte(strings.TrimSpace(token))), int(roleNone)
	for _, g := range grants {
		held = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(digest[:], g.digest[:]), int(g.role), held)
	}
	return role(held)
}

// deny answers as RFC 6750 says.
func deny(w http.ResponseWriter, r *http.Request, held, needed role) {
	var p *problem
	challenge := `Bearer realm="gridnode"`
	switch {
	case held != roleNone:
		challenge += `, error="insufficient_scope", scope="` + needed.String() + `"`
		p = forbidden("this call", held, needed)
	case r.Header.Get("Authorization") == "":
		p = refuse(http.StatusUnauthorized, "this node needs a token, sent as the header Authorization: Bearer TOKEN")
	default:
		challenge += `, error="invalid_token"`
		p = refuse(http.StatusUnauthorized, "the Authorization header holds no bearer token that this node knows")
	}
	w.Header().Set("WWW-Authenticate", challenge)
	p.write(w)
}

func forbidden(what string, held, needed role) *problem {
	return refuse(http.StatusForbidden, "%s needs the %s role, and the caller has the %s role", what, needed, held)
}

// foreign refuses the one stranger that can reach a loopback port: a web page
// from another site, open in a browser on this machine.
func foreign(r *http.Request) *problem {
	// A page whose DNS name was pointed at 127.0.0.1 is its own origin, and only Host shows it.
	if !hasLoopbackHost(r) {
		return refuse(http.StatusForbidden, "the Host header is %.100q; without --token this node answers only to localhost and loopback addresses", r.Host)
	}
	own := "http://" + r.Host
	if r.TLS != nil {
		own = "https://" + r.Host
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != own {
		return refuse(http.StatusForbidden, "the Origin header is %.100q; pages of other sites may not call this node", origin)
	}
	// Browsers send no Origin with the GET of a script or an image.
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return refuse(http.StatusForbidden, "the Sec-Fetch-Site header is %q; pages of other sites may not call this node", site)
	}
	return nil
}

func hasLoopbackHost(r *http.Request) bool {
	return config.IsLoopback((&url.URL{Host: r.Host}).Hostname())
}

// isNavigation reports whether someone followed a link here. The page with the link sees nothing of the reply.
func isNavigation(r *http.Request) bool {
	return r.Method == http.MethodGet && hasLoopbackHost(r) &&
		r.Header.Get("Sec-Fetch-Mode") == "navigate" && r.Header.Get("Sec-Fetch-Dest") == "document"
}
