package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// patience bounds every wait of a script. Only a failing one takes that long.
const patience = time.Minute

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"gridnode": main}) }

// TestScripts runs a script per command. Each has $API, a paginated source (see
// serveAPI), $EXAMPLES, and the commands below.
func TestScripts(t *testing.T) {
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			source := httptest.NewServer(serveAPI(env.WorkDir))
			env.Defer(func() { source.CloseClientConnections(); source.Close() })
			env.Setenv("API", source.URL)
			env.Setenv("EXAMPLES", examples)
			env.Values[processes{}] = map[string]*process{}
			return os.WriteFile(filepath.Join(env.WorkDir, "pages.yaml"), fmt.Appendf(nil, pagesPipeline, source.URL), 0o600)
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "eventually": eventually, "capture": capture, "post": post,
			"spawn": spawn, "node": node, "await": await, "signal": sendSignal, "ended": ended,
		},
	})
}

const pagesPipeline = `name: pages
params: {tag: {default: a}}
source:
  http: {url: "%s/items", records: $.data, paginate: {by: cursor, from: $.next, param: page}}
steps:
  - validate: {name: not_four, rule: id != 4}
  - set: {tag: params.tag}
targets:
  - file: {path: "out/pages.jsonl"}
`

// serveAPI has three pages of two records, and logs each request to api.log.
// While the file "refuse" exists, page 2 and /hook answer 400; while "hang" does, they never answer.
func serveAPI(work string) http.HandlerFunc {
	exists := func(name string) bool {
		_, err := os.Stat(filepath.Join(work, name))
		return err == nil
	}
	return func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a caller that hangs up.
		page, _ := strconv.Atoi(r.URL.Query().Get("page"))
		page = max(page, 1)
		troubled := page == 2 || r.URL.Path == "/hook"
		hang, refuse := troubled && exists("hang"), troubled && exists("refuse")
		if log, err := os.OpenFile(filepath.Join(work, "api.log"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600); err == nil {
			fmt.Fprintln(log, r.URL.Path, page)
			log.Close()
		}
		switch {
		case hang:
			<-r.Context().Done()
		case refuse:
			http.Error(w, "not today", http.StatusBadRequest)
		default:
			fmt.Fprintf(w, `{"data":[{"id":%d},{"id":%d}],"next":%s}`, 2*page-1, 2*page, map[int]string{1: "2", 2: "3", 3: "null"}[page])
		}
	}
}

// exits CODE ARGS... runs gridnode and checks its exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec("gridnode", args[1:]...); err != nil {
		exit, ok := err.(*exec.ExitError) //nolint:errorlint // Exec does not wrap it.
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func poll(ts *testscript.TestScript, what string, done func() bool) {
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for deadline := time.Now().Add(patience); !done(); <-tick.C {
		if time.Now().After(deadline) {
			ts.Fatalf("waited in vain for %s", what)
		}
	}
}

// eventually PATTERN ARGS... runs gridnode until its stdout matches.
func eventually(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, args[0], func() bool {
		_ = ts.Exec("gridnode", args[1:]...) // Only the output counts.
		return matches(ts, ts.ReadFile("stdout"), args[0], nil)
	})
}

func matches(ts *testscript.TestScript, text, pattern string, variables []string) bool {
	groups := regexp.MustCompile("(?m)" + pattern).FindStringSubmatch(text)
	for i := 0; groups != nil && i < len(variables); i++ {
		ts.Setenv(variables[i], groups[i+1])
	}
	return groups != nil
}

// capture PATTERN VAR... sets variables to the groups of a match in stdout.
func capture(ts *testscript.TestScript, _ bool, args []string) {
	if !matches(ts, ts.ReadFile("stdout"), args[0], args[1:]) {
		ts.Fatalf("stdout has no match for %s", args[0])
	}
}

// await FILE PATTERN VAR... waits until a file matches, and captures.
func await(ts *testscript.TestScript, _ bool, args []string) {
	poll(ts, args[1], func() bool {
		text, _ := os.ReadFile(ts.MkAbs(args[0])) // It may not exist yet.
		return matches(ts, string(text), args[1], args[2:])
	})
}

// post URL BODY prints the reply.
func post(ts *testscript.TestScript, _ bool, args []string) {
	reply, err := http.Post(args[0], "application/json", strings.NewReader(args[1]))
	ts.Check(err)
	defer reply.Body.Close()
	_, err = io.Copy(ts.Stdout(), reply.Body)
	ts.Check(err)
}

type processes struct{}

type process struct {
	*exec.Cmd
	done chan struct{}
}

func processNamed(ts *testscript.TestScript, name string) *process {
	return ts.Value(processes{}).(map[string]*process)[name]
}

// spawn NAME ARGS... starts gridnode in the background, with its output in NAME.log.
func spawn(ts *testscript.TestScript, _ bool, args []string) {
	path := ts.MkAbs(args[0] + ".log")
	log, err := os.Create(path)
	ts.Check(err)
	defer log.Close()
	p := &process{exec.Command("gridnode", args[1:]...), make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr, p.SysProcAttr = ts.MkAbs("."), log, log, endWithParent()
	for _, name := range []string{"TMPDIR", "GOCOVERDIR", "GRIDNODE_ZONE", "GRIDNODE_JOIN"} {
		p.Env = append(p.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(p.Start())
	go func() {
		_ = p.Wait() // ended reads ProcessState.
		close(p.done)
	}()
	ts.Value(processes{}).(map[string]*process)[args[0]] = p
	ts.Defer(func() {
		_ = p.Process.Kill() // It may have ended.
		<-p.done
		text, _ := os.ReadFile(path)
		ts.Logf("%s:\n%s", filepath.Base(path), text)
	})
}

// node NAME FLAGS... spawns a server on free ports, and sets $NAME to its URL and
// $NAME_gossip. The first one is also $GRIDNODE_URL.
func node(ts *testscript.TestScript, _ bool, args []string) {
	const free = "127.0.0.1:0"
	name := args[0]
	spawn(ts, false, append([]string{name, "serve", "--name", name, "--data-dir", name, "--partitions", "8", "--http", free, "--gossip", free, "--peer", free}, args[1:]...))
	await(ts, false, []string{name + ".log", `msg=listening .*http=(\S+) gossip=(\S+) `, name, name + "_gossip"})
	ts.Setenv(name, "http://"+ts.Getenv(name))
	if ts.Getenv("GRIDNODE_URL") == "" {
		ts.Setenv("GRIDNODE_URL", ts.Getenv(name))
	}
}

// signal TERM|KILL NAME
func sendSignal(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(processNamed(ts, args[1]).Process.Signal(map[string]os.Signal{"TERM": syscall.SIGTERM, "KILL": os.Kill}[args[0]]))
}

// ended NAME CODE waits for a process and checks its exit code, -1 after a kill.
func ended(ts *testscript.TestScript, _ bool, args []string) {
	p := processNamed(ts, args[0])
	select {
	case <-p.done:
	case <-time.After(patience):
		ts.Fatalf("%s is still running", args[0])
	}
	if code := strconv.Itoa(p.ProcessState.ExitCode()); code != args[1] {
		ts.Fatalf("%s exited with %s, want %s", args[0], code, args[1])
	}
}
