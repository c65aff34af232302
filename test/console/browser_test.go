// Package console checks the console in Chromium, against real nodes.
package console

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"

	"github.com/gridnode/gridnode/test/harness"
)

func TestMain(m *testing.M) {
	defer harness.RemovePrograms()
	m.Run()
}

// startBrowser leaves --no-sandbox to chromedp, which passes it only as root.
func startBrowser(t *testing.T) context.Context {
	t.Helper()
	program, err := exec.LookPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium"))
	if err != nil {
		t.Fatalf("%v\nRun make test, which installs Chromium, or name it in CHROMIUM.", err)
	}
	options := append(chromedp.DefaultExecAllocatorOptions[:], chromedp.ExecPath(program), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(harness.Patience), chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))
	allocator, stop := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(stop)
	browser, quit := chromedp.NewContext(allocator)
	t.Cleanup(quit)
	harness.Must(t, chromedp.Do(browser))
	return browser
}

// tab fails its test if the page logs an error or calls another origin.
type tab struct {
	t    *testing.T
	ctx  context.Context
	base string
	// refusals is set by a test in which calls are meant to fail, which Chromium logs.
	refusals bool
	// expectedError is part of an error that the test causes, and cameFrom a page elsewhere that it opens.
	expectedError, cameFrom string

	mu       sync.Mutex
	requests []string
	messages []chromedp.ConsoleMessage
}

func newTab(t *testing.T, browser context.Context, base string) *tab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(browser, chromedp.WithNewWindow(true))
	p := &tab{t: t, ctx: ctx, base: base}
	harness.Must(t, chromedp.Do(ctx, chromedp.EmulateViewport(1360, 860)))
	requests, messages := chromedp.Events(ctx, network.RequestWillBeSent), chromedp.Console(ctx)
	var listeners sync.WaitGroup
	listeners.Go(func() {
		for event, err := range requests {
			if err != nil {
				return
			}
			p.mu.Lock()
			p.requests = append(p.requests, event.Request.URL)
			p.mu.Unlock()
		}
	})
	listeners.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			p.messages = append(p.messages, message)
		}
	})
	t.Cleanup(func() {
		closeTab()
		listeners.Wait()
		p.checkConduct()
	})
	return p
}

func (p *tab) checkConduct() {
	if len(p.requests) == 0 {
		p.t.Error("no request was seen, so none was checked")
	}
	for _, url := range p.requests {
		// Chromium draws its own controls with data: images.
		if !strings.HasPrefix(url, p.base+"/") && !strings.HasPrefix(url, "data:") && url != p.cameFrom {
			p.t.Errorf("the page called %s", url)
		}
	}
	for _, m := range p.messages {
		grave := slices.Contains([]chromedp.ConsoleType{chromedp.ConsoleError, chromedp.ConsoleException, chromedp.ConsoleWarning}, m.Type)
		expected := m.Source == "network" && p.refusals || p.expectedError != "" && strings.Contains(m.Text, p.expectedError)
		if grave && !expected {
			p.t.Errorf("the page logged %s (%s:%d)", m, m.URL, m.Line+1)
		}
	}
}

// calls counts the requests so far whose URL has that part.
func (p *tab) calls(part string) (n int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, url := range p.requests {
		if strings.Contains(url, part) {
			n++
		}
	}
	return n
}

func run[T any](p *tab, action chromedp.Action[T]) T {
	p.t.Helper()
	ctx, cancel := context.WithTimeout(p.ctx, harness.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	harness.Must(p.t, err)
	return value
}

func send[P, R any](p *tab, command cdp.Command[P, R], params P) R {
	p.t.Helper()
	return run(p, func(ctx context.Context, target *chromedp.Target) (R, error) {
		return cdp.Call(ctx, target, command, params)
	})
}

// script puts each argument into the format as a JavaScript value.
func script(format string, args ...any) string {
	values := make([]any, len(args))
	for i, arg := range args {
		values[i], _ = json.Marshal(arg)
	}
	return fmt.Sprintf(format, values...)
}

func eval[T any](p *tab, expression string) T {
	p.t.Helper()
	return run(p, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

func (p *tab) until(condition string) {
	p.t.Helper()
	harness.Eventually(p.t, condition, func() error {
		if eval[bool](p, "Boolean("+condition+")") {
			return nil
		}
		return fmt.Errorf("the page says:\n%.3000s", eval[string](p, "document.body.innerText"))
	})
}

// open goes to a place such as "jobs?state=failed", and waits until it has loaded.
func (p *tab) open(place string) {
	p.t.Helper()
	if url := p.base + "/#/" + place; p.calls(p.base) == 0 {
		run(p, chromedp.Navigate(url))
	} else {
		eval[bool](p, script(`location.href === %[1]s || new Promise((done) => { onhashchange = () => done(true); location = %[1]s; })`, url))
	}
	p.until(`document.querySelector("h1") && !document.querySelector("[aria-busy]")`)
}

// see waits until one element that the selector matches shows all the texts.
func (p *tab) see(selector string, texts ...string) {
	p.t.Helper()
	p.until(script(`[...document.querySelectorAll(%s)].some((e) => (%s ?? []).every((text) => e.innerText.replace(/\s+/g, " ").includes(text)))`, selector, texts))
}

func (p *tab) count(selector string, want int) {
	p.t.Helper()
	p.until(script(`document.querySelectorAll(%s).length === %s`, selector, want))
}

// click uses the mouse on the link or button of that name, in the dialog if one is open.
func (p *tab) click(name string) {
	p.t.Helper()
	control := script(`[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button, summary")].find((e) => (e.ariaLabel ?? e.textContent) === %s)`, name)
	p.until(control + ` && !document.querySelector("[aria-busy]")`)
	at := eval[[2]float64](p, `((e) => { e.scrollIntoView({block: "center"}); const r = e.getClientRects()[0]; return [r.x + r.width / 2, r.y + r.height / 2]; })(`+control+`)`)
	run(p, chromedp.MouseClickXY(at[0], at[1]))
}

func (p *tab) press(keys string, options ...chromedp.KeyOption) {
	p.t.Helper()
	run(p, chromedp.KeyEvent(keys, options...))
}

func (p *tab) prefer(scheme string) {
	p.t.Helper()
	send(p, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}})
}

// picture saves a screenshot, if CONSOLE_PICTURES names a folder for them.
func (p *tab) picture(name string) {
	p.t.Helper()
	if dir := os.Getenv("CONSOLE_PICTURES"); dir != "" {
		harness.Must(p.t, os.WriteFile(filepath.Join(dir, name+".png"), run(p, chromedp.FullScreenshot(100)), 0o644))
	}
}
