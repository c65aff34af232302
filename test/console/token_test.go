package console

import (
	"net/http"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gridnode/gridnode/test/harness"
)

func (s *scene) tokens(t *testing.T) {
	const full, read = "the-token-of-the-full-role", "the-token-of-the-read-role"
	node := harness.New(t, "--partitions", "4", "--token", full, "--read-token", read).Grow(1)[0]
	var job harness.Job
	harness.Must(t, node.Do(t.Context(), harness.Request{
		Method: http.MethodPost, Path: "/v1/jobs", Header: map[string]string{"Authorization": "Bearer " + full},
		Body: harness.Submission{Kind: "noop", RunAt: "2999-01-01T00:00:00Z"},
	}, &job))

	p := newTab(t, s.browser, node.URL())
	p.refusals = true
	signIn := func(token string) {
		p.see("#token:focus")
		p.fill("token", token)
		p.press(kb.Enter)
	}
	p.open("jobs/" + job.ID)
	signIn("a-token-of-another-cluster")
	p.see("[role=alert]", "That token was not accepted")
	p.picture("token")
	signIn(" " + read + " ")
	p.see("h1", job.ID, "queued")
	run(p, chromedp.Reload())
	p.click("Cancel job " + job.ID)
	p.click("Cancel job")
	p.see("dialog [role=alert]", "You may not do this", "needs the submit role")
	p.picture("forbidden")
	p.click("Go back")

	p.click("Sign out")
	p.until(`sessionStorage.length === 0 && !document.body.innerText.includes("noop")`)
	signIn(full)
	p.click("Cancel job " + job.ID)
	p.click("Cancel job")
	p.see("h1", "cancelled")
	p.until(`localStorage.length === 0 && document.cookie === "" && !location.href.includes("token")`)
	if p.calls("the-token") > 0 {
		t.Error("a token was part of a URL")
	}
}
