package fakeapi

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
)

const orderCount = 120

// orders answers any query with a page of orders. It reads only the variables first and after.
func orders(w http.ResponseWriter, r *http.Request) {
	var request struct {
		Variables struct {
			First int    `json:"first"`
			After string `json:"after"`
		} `json:"variables"`
	}
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, 1<<20)).Decode(&request)
	after, cursorErr := base64.StdEncoding.DecodeString(request.Variables.After)
	if err != nil || cursorErr != nil || request.Variables.First < 1 {
		reply(w, http.StatusOK, object{"errors": []object{{"message": "Give $first a number from 1, and $after null or an endCursor."}}})
		return
	}
	var all []object
	for n := 1; n <= orderCount; n++ {
		var lines []object
		for line := range n%3 + 1 {
			lines = append(lines, object{"sku": fmt.Sprint("SKU-", (n+line)%4+1), "quantity": line + 1})
		}
		all = append(all, object{"id": n, "createdAt": fmt.Sprintf("2026-03-%02dT09:30:00Z", (n+3)/4), "lines": lines})
	}
	skip := number(string(after), 0)
	page, more := slice(all, skip, request.Variables.First)
	end := base64.StdEncoding.EncodeToString([]byte(strconv.Itoa(skip + len(page))))
	reply(w, http.StatusOK, object{"data": object{"orders": object{"nodes": page, "pageInfo": object{"endCursor": end, "hasNextPage": more}}}})
}
