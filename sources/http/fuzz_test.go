package httpsource

import (
	"strings"
	"testing"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/test/fuzzing"
)

func FuzzLink(f *testing.F) {
	f.Add("https://h/?a=1,2;3", `a, <b>; rel="next"`)
	f.Fuzz(func(t *testing.T, target, title string) {
		fuzzing.Frugal(t, len(title), func() { nextLink([]string{title}) })
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(title)
		header := `<first>; title="` + quoted + `"; rel=prev, <` + target + `>; REL="last next"`
		if got, ok := nextLink([]string{header}); !strings.Contains(target, ">") && (!ok || got != strings.TrimSpace(target)) {
			t.Fatalf("%s gave %q", header, got)
		}
	})
}

func FuzzPath(f *testing.F) {
	f.Add(`$.data[*]['@odata.nextLink'][-1]`)
	f.Add(`$..a[?(@.b > 1 && match(@.c, "x")), 1:2]`)
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Frugal(t, len(text), func() {
			var l locator
			if l.UnmarshalText([]byte(text)) == nil && !l.singular() {
				t.Fatalf("%s can match many values", text)
			}
		})
	})
}

func FuzzPosition(f *testing.F) {
	f.Add(`{"pages":2,"records":9,"next":"https://h/?key=\u00000\u0000"}`)
	f.Add("https://h/?key=s3cret-key&page=2")
	secrets := httpclient.Secrets{"s3cret-key"}
	f.Fuzz(func(t *testing.T, text string) {
		fuzzing.Frugal(t, len(text), func() {
			if at, err := decodePosition([]byte(text)); err == nil {
				_, _ = at.Next.reveal(secrets)
			}
			if strings.ContainsAny(text, maskMark+"%") {
				return // No URL holds the one, and the other may come back in another spelling.
			}
			hidden := mask(text, secrets)
			if back, err := hidden.reveal(secrets); err != nil || back != text || strings.Contains(string(hidden), secrets[0]) {
				t.Fatalf("%q was stored as %q and came back as %q: %v", text, hidden, back, err)
			}
		})
	})
}
