// Package fakeapi serves the three APIs that the examples read. Its data is made
// up, and the same on every start.
package fakeapi

import (
	"encoding/json"
	"net/http"
	"strconv"
)

type object = map[string]any

// Handler serves /stripe, /github and /graphql.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /stripe/v1/charges", charges)
	mux.HandleFunc("GET /github/orgs/{org}/repos", repositories)
	mux.HandleFunc("GET /github/repos/{org}/{repo}/issues", issues)
	mux.HandleFunc("POST /graphql", orders)
	return mux
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // The caller has gone if this fails.
}

// number reads a whole number of at least 1. Anything else is the fallback.
func number(text string, fallback int) int {
	if n, err := strconv.ParseInt(text, 10, 32); err == nil && n > 0 {
		return int(n)
	}
	return fallback
}

// slice returns up to size items after the first skip, and whether more follow.
func slice(items []object, skip, size int) (page []object, more bool) {
	const largestPage = 100
	rest := items[min(skip, len(items)):]
	size = min(size, largestPage, len(rest))
	return append([]object{}, rest[:size]...), size < len(rest)
}
