package web

import (
	"net/http"
	"net/url"

	"github.com/gridnode/gridnode/config"
)

// guard keeps out the one stranger that can reach a loopback port: a web page
// from another site, open in a browser on this machine.
func guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if p := foreign(r); p != nil {
			p.write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func foreign(r *http.Request) *problem {
	// A page whose DNS name was pointed at 127.0.0.1 is its own origin, and only Host shows it.
	if !config.IsLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return refuse(http.StatusForbidden, "the Host header is %.100q; this node answers only to localhost and loopback addresses", r.Host)
	}
	if origin := r.Header.Get("Origin"); origin != "" && origin != "http://"+r.Host {
		return refuse(http.StatusForbidden, "the Origin header is %.100q; pages of other sites may not call this node", origin)
	}
	// Browsers send no Origin with the GET of a script or an image.
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
		return refuse(http.StatusForbidden, "the Sec-Fetch-Site header is %q; pages of other sites may not call this node", site)
	}
	return nil
}
