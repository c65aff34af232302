package console

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/gridnode/gridnode/test/harness"
)

// faintText lists the text whose contrast with what is behind it is under 4.5, the minimum of WCAG AA.
const faintText = `(() => {
	const canvas = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
	const light = (colours) => {
		for (const colour of colours) { canvas.fillStyle = colour; canvas.fillRect(0, 0, 1, 1); }
		const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((v) => v <= 10 ? v / 3294 : ((v / 255 + .055) / 1.055) ** 2.4);
		return .2126 * r + .7152 * g + .0722 * b + .05;
	};
	const behind = (e) => e ? [...behind(e.parentElement), getComputedStyle(e).backgroundColor] : [];
	return [...document.querySelectorAll("#app *")].filter((e) => {
		if (![...e.childNodes].some((n) => n.data?.trim())) return false;
		const ratio = light(behind(e)) / light([getComputedStyle(e).color]);
		return Math.max(ratio, 1 / ratio) < 4.5;
	}).map((e) => e.textContent);
})()`

// sideways lists what is wider than its box, which a page as wide as the screen could still hide.
const sideways = `[document.documentElement, ...document.querySelectorAll(".scroll, .card")]
	.filter((e) => e.scrollWidth > Math.min(e.clientWidth, screen.width) + 1).map((e) => e.tagName + " " + e.innerText.slice(0, 60))`

func (s *scene) appearance(t *testing.T) {
	p := s.open(t, "")
	for _, view := range [][2]string{
		{"overview", ""}, {"pipelines", "pipelines"}, {"pipeline", "pipelines/orders"}, {"feeds", "feeds"}, {"feed", "feeds/" + s.orders.ID},
		{"parent", "feeds/" + s.family.ID}, {"jobs", "jobs?state=failed"}, {"job", "jobs/" + s.failedJob.ID},
		{"partitions", "partitions?id=7"}, {"nodes", "nodes"}, {"sql", "sql"},
	} {
		name := view[0]
		run(p, chromedp.EmulateViewport(1360, 860))
		p.open(view[1])
		for scheme, page := range map[string]string{"light": "rgb(245, 246, 249)", "dark": "rgb(14, 17, 23)"} {
			p.prefer(scheme)
			p.until(script(`getComputedStyle(document.documentElement).backgroundColor === %s`, page))
			eval[chromedp.Void](p, `document.getAnimations().forEach((a) => a.finish())`)
			if faint := eval[[]string](p, faintText); len(faint) > 0 {
				t.Errorf("%s, %s: hard to read: %q", name, scheme, faint)
			}
			p.picture(name + "-" + scheme)
		}
		run(p, chromedp.EmulateViewport(360, 740, chromedp.EmulateMobile, chromedp.EmulateTouch))
		p.until(`screen.width === 360`)
		if wide := eval[[]string](p, sideways); len(wide) > 0 {
			t.Errorf("%s scrolls sideways on a phone: %q", name, wide)
		}
		p.picture(name + "-phone")
		p.count("main img", 0)
	}
	if p.calls("planted") > 0 {
		t.Error("markup was taken for HTML")
	}
}

// tabTo presses Tab until the control of that name has the focus.
func (p *tab) tabTo(name string) {
	p.t.Helper()
	for range 40 {
		if p.press(kb.Tab); strings.HasPrefix(p.focused(), name) {
			p.until(`getComputedStyle(document.activeElement).outlineStyle === "solid"`)
			return
		}
	}
	p.t.Fatalf("Tab does not lead to %q", name)
}

func (p *tab) focused() string {
	return eval[string](p, `((e) => e === document.body ? "" : e.ariaLabel ?? e.textContent)(document.activeElement)`)
}

func (p *tab) mustFocus(name string) {
	p.t.Helper()
	if got := p.focused(); !strings.HasPrefix(got, name) {
		p.t.Fatalf("the focus is on %q, want %q", got, name)
	}
}

func (s *scene) keyboard(t *testing.T) {
	job := s.failJob("keyboard")
	p := s.open(t, "nodes")
	p.tabTo("Partitions")
	p.press(kb.Enter)
	p.see("h1:focus", "Partitions")
	p.tabTo("Partition 0,")
	p.press(kb.ArrowRight + kb.ArrowDown + kb.Enter)
	p.see("[aria-label='Partition 17']", "Voting copies")
	p.mustFocus("Partition 17,")
	p.press(kb.Tab)
	p.mustFocus("n1")

	p.open("jobs?state=failed")
	p.tabTo("Cancel job " + job.ID)
	p.press(kb.Enter)
	p.mustFocus("Go back")
	p.press(kb.Escape)
	p.count("dialog[open]", 0)
	p.mustFocus("Cancel job " + job.ID)
	p.press(kb.Enter + kb.Tab + kb.Enter)
	p.see("#toast", job.ID+" is cancelled")
	p.see("h1:focus", "Jobs") // Its row has gone.
}

// countReads has the page count, in reads, its calls from now on whose path has that start.
func (p *tab) countReads(prefix string) {
	p.t.Helper()
	eval[chromedp.Void](p, script(`{ const real = fetch; window.reads = 0; fetch = (url, call) => (reads += url.startsWith(%s), real(url, call)); }`, prefix))
}

func (s *scene) polling(t *testing.T) {
	place := "feeds/" + s.broken.ID
	selecting, hidden, typing := s.open(t, place), s.open(t, place), s.open(t, "jobs")
	eval[chromedp.Void](selecting, `getSelection().selectAllChildren(document.querySelector(".verbatim"))`)
	window := send(hidden, browser.GetWindowForTarget, browser.GetWindowForTargetParams{}).WindowID
	show := func(state browser.WindowState, visibility string) {
		send(hidden, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window, Bounds: &browser.Bounds{WindowState: state}})
		hidden.until(script(`document.visibilityState === %s`, visibility))
	}
	show(browser.WindowStateMinimized, "hidden")
	selecting.see(".status", "held")
	selecting.countReads("v1/feeds")
	hidden.countReads("v1/")
	typing.countReads("v1/")
	typing.fill("kind", "half a wo")

	// The list of jobs makes three reads, so by the fourth one has come round again. A feed's would have, twice.
	typing.see("tbody", s.Submit(harness.Submission{Kind: "noop"}).ID)
	typing.until(`reads >= 4 && document.activeElement.value === "half a wo"`)
	selecting.until(`String(getSelection()).includes("invoices.csv")`)
	if held, unseen := eval[int](selecting, "reads"), eval[int](hidden, "reads"); held+unseen > 0 {
		t.Errorf("a tab with a selection made %d reads, and a hidden one %d", held, unseen)
	}
	show(browser.WindowStateNormal, "visible")
	hidden.until("reads > 0")
}

func (s *scene) headers(t *testing.T) {
	get := func(path, tag string) *http.Response {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.Any().URL()+path, nil)
		harness.Must(t, err)
		request.Header.Set("If-None-Match", tag)
		reply, err := http.DefaultClient.Do(request)
		harness.Must(t, err)
		harness.Must(t, reply.Body.Close())
		return reply
	}
	header := get("/", "").Header //nolint:bodyclose // get has closed it.
	if policy := header.Get("Content-Security-Policy"); !strings.Contains(policy, "frame-ancestors 'none'") || strings.Contains(policy, "unsafe") {
		t.Errorf("the policy is %q", policy)
	}
	for path, want := range map[string]int{"/": 304, "/console/main.js": 200, "/console/lib": 404, "/console/tsconfig.json": 404} {
		if got := get(path, header.Get("ETag")).StatusCode; got != want { //nolint:bodyclose // get has closed it.
			t.Errorf("GET %s: %d, want %d", path, got, want)
		}
	}
	p := s.open(t, "nodes")
	if !eval[bool](p, `(() => { try { document.body.innerHTML = "<b>"; return false; } catch { return true; } })()`) {
		t.Error("the browser lets the page make HTML from a string")
	}
	p.expectedError = "TrustedHTML"
}

func (s *scene) linked(t *testing.T) {
	wiki := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `<!doctype html><link rel="icon" href="data:,"><a href="%s/#/nodes">Our cluster</a>`, s.Any().URL())
	}))
	defer wiki.Close()
	p := newTab(t, s.browser, s.Any().URL())
	p.cameFrom = strings.Replace(wiki.URL, "127.0.0.1", "localhost", 1) + "/"
	run(p, chromedp.Navigate(p.cameFrom))
	run(p, func(ctx context.Context, _ *chromedp.Target) (any, error) {
		return chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS("a")))
	})
	p.see("tr", "n2", "alive")
}
