package fakeapi

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
)

const (
	chargeCount = 250
	// firstCharge is 2026-01-01, and there is one each hour.
	firstCharge = 1767225600
)

// charges lists the newest first. The cursor is the id of the last charge of a page.
func charges(w http.ResponseWriter, r *http.Request) {
	if !strings.HasPrefix(r.Header.Get("Authorization"), "Bearer sk_test_") {
		reply(w, http.StatusUnauthorized, object{"error": object{"message": "Send any key that starts with sk_test_."}})
		return
	}
	query := r.URL.Query()
	var all []object
	for n := chargeCount; n > 0; n-- {
		charge := object{
			"id": fmt.Sprintf("ch_%04d", n), "created": firstCharge + n*3600, "amount": 500 + n*137%9000, "currency": "eur",
			"status": "succeeded", "billing_details": object{"email": fmt.Sprintf("customer%d@example.com", n%40)},
		}
		if n%10 == 3 {
			charge["status"] = "failed"
		}
		if firstCharge+n*3600 >= number(query.Get("created[gte]"), 0) {
			all = append(all, charge)
		}
	}
	after := slices.IndexFunc(all, func(charge object) bool { return charge["id"] == query.Get("starting_after") })
	if after < 0 && query.Has("starting_after") {
		reply(w, http.StatusBadRequest, object{"error": object{"message": "No such charge.", "param": "starting_after"}})
		return
	}
	page, more := slice(all, after+1, number(query.Get("limit"), 10))
	reply(w, http.StatusOK, object{"object": "list", "data": page, "has_more": more})
}
