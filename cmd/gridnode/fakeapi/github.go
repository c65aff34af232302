package fakeapi

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
)

// The last repository is archived. Each has issuesStep more issues than the one before.
var repositoryNames = []string{"api", "billing", "cli", "docs", "mobile", "search", "web", "legacy"}

const issuesStep = 15

func repositories(w http.ResponseWriter, r *http.Request) {
	var all []object
	for i, name := range repositoryNames {
		all = append(all, object{"id": i + 1, "name": name, "owner": object{"login": r.PathValue("org")}, "archived": i == len(repositoryNames)-1})
	}
	replyLinked(w, r, all)
}

func issues(w http.ResponseWriter, r *http.Request) {
	count := issuesStep * (slices.Index(repositoryNames, r.PathValue("repo")) + 1)
	if count == 0 {
		reply(w, http.StatusNotFound, object{"message": "Not Found"})
		return
	}
	var all []object
	for n := count; n > 0; n-- {
		issue := object{
			"number": n, "title": fmt.Sprintf("Task %d of %s", n, r.PathValue("repo")), "state": []string{"open", "closed"}[n%2],
			"user": object{"login": fmt.Sprint("user", n%7)}, "labels": []object{{"name": "bug"}, {"name": "help wanted"}}[:n%3],
		}
		if n%5 == 0 {
			issue["pull_request"] = object{"merged_at": nil}
		}
		all = append(all, issue)
	}
	replyLinked(w, r, all)
}

// replyLinked sends a page by its number, and names the next in the Link header.
func replyLinked(w http.ResponseWriter, r *http.Request, all []object) {
	query := r.URL.Query()
	at, size := number(query.Get("page"), 1), min(number(query.Get("per_page"), 30), 100)
	page, more := slice(all, (at-1)*size, size)
	if more {
		query.Set("page", strconv.Itoa(at+1))
		w.Header().Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, r.Host, r.URL.EscapedPath(), query.Encode()))
	}
	reply(w, http.StatusOK, page)
}
