package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"net/http"
	"path"
	"time"

	"github.com/go-chi/chi/v5"
)

//go:embed console/*.html console/*.svg console/style console/lib console/parts console/views console/*.js
var consoleFiles embed.FS

// consolePolicy lets the page load and call only its own node. With Trusted Types
// and no policy, the browser itself refuses to make HTML or script from a string.
const consolePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// consoleTypes are fixed, since package mime follows the host's files and a module needs the right type.
var consoleTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8", ".svg": "image/svg+xml",
}

func routeConsole(router chi.Router) {
	for _, pattern := range []string{"/", "/console/*"} {
		router.Get(pattern, serveConsole)
		router.Head(pattern, serveConsole)
	}
}

func serveConsole(w http.ResponseWriter, r *http.Request) {
	name := r.URL.Path[1:]
	if name == "" {
		name = "console/index.html"
	}
	content, err := consoleFiles.ReadFile(name)
	if err != nil {
		refuse(http.StatusNotFound, "there is no %.200s; the console is at /", r.URL.Path).write(w)
		return
	}
	header := w.Header()
	header.Set("Content-Type", consoleTypes[path.Ext(name)])
	header.Set("Content-Security-Policy", consolePolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	// The browser asks each time, so an upgrade never leaves it with a mix of versions.
	header.Set("Cache-Control", "no-cache")
	header.Set("ETag", fmt.Sprintf(`"%.12x"`, sha256.Sum256(content)))
	http.ServeContent(w, r, name, time.Time{}, bytes.NewReader(content))
}
