package httpjob

import (
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	const url = `"url": "https://shop.example/?hush"`
	for payload, want := range map[string]string{
		`{` + url + `}`: "",
		`{` + url + `, "method": "delete", "headers": null, "body": null}`: "",
		``:                                   "must be an object",
		`"hush"`:                             "must be an object",
		`{"url": null}`:                      "payload.url is required",
		`{"url": 5}`:                         "payload.url must be a string",
		`{"url": "ftp://hush"}`:              "payload.url must be a valid URL",
		`{` + url + `, ` + url + `}`:         "not valid JSON",
		`{` + url + `, "header": {}}`:        "payload.header is unknown",
		`{` + url + `, "method": "SEND"}`:    "payload.method must be GET",
		`{` + url + `, "headers": []}`:       "an object of strings",
		`{` + url + `, "headers": {"A": 1}}`: "payload.headers.A must be a string",
		`{` + url + `, "headers": {"A": "hush\nB: c"}}`:     "line break",
		`{` + url + `, "headers": {"gridnode-fence": "9"}}`: "Gridnode-Fence is not allowed",
	} {
		err := Validate([]byte(payload))
		if (err == nil) != (want == "") || err != nil && (!strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush")) {
			t.Errorf("%s: got %v, want %q", payload, err, want)
		}
	}
}
