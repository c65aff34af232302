package httpclient

import (
	"encoding/json"
	"html"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestSecretIsFoundInEverySpelling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		secret := "K" + rapid.StringOfN(rapid.RuneFrom([]rune(`ab1 +/=&%"\<é😀-`)), 1, 12, -1).Draw(t, "secret") + "Z"
		quoted, _ := json.Marshal(secret)
		inJSON := string(quoted[1 : len(quoted)-1])
		for _, spelling := range []string{
			secret, url.QueryEscape(secret), url.PathEscape(secret), url.QueryEscape(url.QueryEscape(secret)),
			html.EscapeString(secret), inJSON, strings.ReplaceAll(inJSON, "/", `\/`), strings.ReplaceAll(inJSON, "😀", `\ud83d\ude00`),
		} {
			if got := (Secrets{secret}).Redact("(" + spelling + ")"); got != "([redacted])" {
				t.Fatalf("%q became %q", spelling, got)
			}
		}
	})
}

func TestExcerpt(t *testing.T) {
	padding := strings.Repeat("x", excerptRunes-3)
	for _, c := range []struct {
		name       string
		secrets    []string
		text, want string
	}{
		{"one printable line", nil, "a\r\n  b\x1b[0m\x00", "a b [0m"},
		{"query strings", nil, `no "/a?b=c&d=e". Why? No.`, `no "/a?[redacted]". Why? No.`},
		{"overlapping secrets", []string{"abcd", "cdef"}, "1abcdef2", "1[redacted]2"},
		{"a secret across the cut", []string{"hush-hush"}, padding + "hush-hush", padding + "[re…"},
		{"parts of a secret URL", []string{"https://h.example/hooks/T0/abc?sig=12345678&v=1"}, "Cannot POST /hooks/T0/abc, 12345678, 1", "Cannot POST [redacted], [redacted], 1"},
	} {
		if got := Secrets(nil).With(c.secrets...).Excerpt([]byte(c.text)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
