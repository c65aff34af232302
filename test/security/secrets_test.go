package security

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/test/harness"
)

func serveAt(t *testing.T, address string, handler http.Handler) string {
	listener, err := net.Listen("tcp", address)
	harness.Must(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}
	server.Start()
	t.Cleanup(server.Close)
	return server.URL
}

func redirectTo(url string) http.Handler { return http.RedirectHandler(url, http.StatusFound) }

func param(name, value string) api.Params { return api.Params{name: value} }

func TestAnEchoedSecretIsKeptNowhere(t *testing.T) {
	t.Parallel()
	// Every spelling of the secret but base64 begins with its mark.
	const mark, secret, accessToken = "Zq7hunter2Xw41", `Zq7hunter2Xw41/+ "&é-tail`, "accessKq93LmTt70"
	encoded, basic := base64.StdEncoding.EncodeToString([]byte(secret)), base64.StdEncoding.EncodeToString([]byte("me:"+secret))
	server := serveAt(t, "127.0.0.1:0", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		said := r.Header.Get("Authorization") + " " + url.QueryEscape(secret) + " " + secret
		switch r.URL.Path {
		case "/token":
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprintf(w, `{"access_token":%q,"token_type":"bearer"}`, accessToken)
		case "/records":
			if r.URL.Query().Get("page") == "" {
				w.Header().Set("Link", "</records?page=2&key="+url.QueryEscape(secret)+`>; rel="next"`)
			}
			_ = json.NewEncoder(w).Encode([]map[string]string{{"id": "1", "said": said + r.URL.Query().Get("page")}, {"id": said}})
		case "/padded": // so that the target's limit on a reply cuts the secret
			http.Error(w, strings.Repeat(" ", 64<<10-len(mark))+secret, http.StatusBadRequest)
		default:
			w.WriteHeader(http.StatusBadRequest)
			_ = json.NewEncoder(w).Encode([]string{said, encoded, secret[:len(mark)+1] + "..."})
		}
	}))
	s := start(t)
	write(t, s.secrets, "KEY", secret)
	write(t, s.root, "in.csv", "id\n1\n")
	var seen strings.Builder
	for i, auth := range []string{
		`{bearer: "${secrets.KEY}"}`, `{basic: {username: me, password: "${secrets.KEY}"}}`, `{api_key: {query: key, value: "${secrets.KEY}"}}`,
		`{oauth2: {token_url: "` + server + `/token", client_id: me, client_secret: "${secrets.KEY}"}}`,
	} {
		call := func(path, more string) string {
			return `{http: {url: "` + server + path + `", auth: ` + auth + more + `}}`
		}
		for j, c := range [][2]string{
			{"source: " + call("/refuse", "") + toFile, "failed"},
			{"source: " + call("/padded", "") + toFile, "failed"},
			{"source: " + call("/records", "") + "\nschema: {id: int}" + toFile, "succeeded"},
			{fromFile + "targets: [" + call("/refuse", "") + "]", "failed"},
			{fromFile + "targets: [" + call("/refuse", ", on_response: [{when: status == 400, do: skip}]") + "]", ""},
		} {
			feed := s.run(fmt.Sprint("p", i, "-", j), c[0], nil)
			told := send(t, s.Node, readToken, "GET /v1/feeds/"+feed.ID, "").body + send(t, s.Node, readToken, "GET /v1/feeds/"+feed.ID+"/violations", "").body
			if seen.WriteString(told); c[1] != "" && feed.State != c[1] || !strings.Contains(told, "[redacted]") {
				t.Errorf("%s\nended as %s %s, and tells %s", c[0], feed.State, errorOf(feed), told)
			}
		}
	}
	seen.WriteString(send(t, s.Node, readToken, "GET /v1/jobs?limit=1000", "").body + send(t, s.Node, readToken, "GET /metrics", "").body)
	harness.Kill(s.Node)
	places := map[string]string{"a reply": seen.String(), "the log": s.Log()}
	for _, dir := range []string{s.DataDir, s.root} {
		harness.Must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() {
				return err
			}
			text, err := os.ReadFile(path)
			places[path] = string(text)
			return err
		}))
	}
	for place, text := range places {
		for _, leak := range []string{mark, accessToken, encoded[:16], basic[:20], fullToken, submitToken} {
			if at := strings.Index(text, leak); at >= 0 {
				t.Errorf("%s holds %q", place, text[max(at-100, 0):at+len(leak)])
			}
		}
	}
}

func TestASubmitterNeitherNamesASecretNorChoosesWhereItGoes(t *testing.T) {
	t.Parallel()
	var heard atomic.Value
	own := serveAt(t, "127.0.0.1:0", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		heard.Store(r.URL.Query().Get("q") + r.Header.Get("X-Note"))
		fmt.Fprint(w, `[{"id":1}]`)
	}))
	other := serveAt(t, "127.0.0.1:0", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the submitter's server was called") }))
	ownHost, otherHost := strings.TrimPrefix(own, "http://"), strings.TrimPrefix(other, "http://")
	s := start(t)
	write(t, s.secrets, "KEY", "a-secret-0123456789")
	const named, auth, picks = "${secrets.KEY}", `auth: {bearer: "${secrets.KEY}"}`, "picks a server"
	declare := func(declaration, source string) string {
		return "params: {p: " + declaration + "}\nsource: {" + source + "}" + toFile
	}
	const free = "{required: true}"

	text := declare(free, `http: {url: "`+own+`/?q=${params.p}", `+auth+`}`)
	for _, value := range []string{named, "a&b=c#d"} {
		if wantEnd(t, "a query", s.run("text", text, param("p", value)), "succeeded", ""); heard.Load() != value {
			t.Errorf("the param %q arrived as %q", value, heard.Load())
		}
	}
	if s.httpJob(`{"url":"` + own + `","headers":{"X-Note":"` + named + `"}}`); heard.Load() != named {
		t.Errorf("a job's header arrived as %q", heard.Load())
	}
	header := declare(free, `http: {url: "`+own+`", headers: {X-Note: "${params.p}"}}`)
	wantEnd(t, "a header", s.run("header", header, param("p", "a\r\nX-Other: b")), "failed", "line break")
	wantEnd(t, "a secret's name", s.run("name", declare(free, `http: {url: "`+own+`/${secrets.${params.p}}"}`), param("p", "KEY")), "failed", "unknown reference")

	makeSQLite(t, filepath.Join(s.root, "in.db"))
	bound := declare(free, `sql: {url: "sqlite:in.db", query: "SELECT id FROM t WHERE 'x' = :p"}`)
	wantEnd(t, "a value in SQL", s.run("sql", bound, param("p", "x")), "succeeded", "")
	wantEnd(t, "quotes in SQL", s.run("sql", bound, param("p", "x' OR '1' = '1")), "failed", "has no records")

	inHost := `http: {url: "http://${params.p}/a", ` + auth + `}`
	for _, source := range []string{
		inHost,
		`http: {url: "${params.p}/a", ` + auth + `}`,
		`http: {url: "` + own + `", headers: {Host: "${params.p}"}, ` + auth + `}`,
		`http: {url: "` + own + `", auth: {oauth2: {token_url: "http://${params.p}/", client_id: a, client_secret: "` + named + `"}}}`,
		`file: {path: "http://${params.p}/a.csv", ` + auth + `}`,
		`file: {path: "sftp://u@${params.p}/a.csv", auth: {sftp: {password: "` + named + `"}}}`,
		`file: {path: "s3://bucket/a.csv", auth: {s3: {endpoint: "http://${params.p}", access_key_id: a, secret_access_key: "` + named + `"}}}`,
		`sql: {url: "postgres://u:` + named + `@${params.p}/d", table: t}`,
		`sql: {url: "postgres://u:` + named + `@` + ownHost + `/d?host=${params.p}", table: t}`,
	} {
		wantEnd(t, source, s.run("steered", declare(free, source), param("p", otherHost)), "failed", picks)
	}
	listed := declare(`{one_of: ["`+ownHost+`"]}`, inHost)
	wantEnd(t, "a listed host", s.run("listed", listed, param("p", ownHost)), "succeeded", "")
	wantEnd(t, "an unlisted host", s.run("listed", listed, param("p", otherHost)), "failed", "must be one of")
	wantEnd(t, "no secret", s.run("open", declare(free, `http: {url: "http://${params.p}/a"}`), param("p", ownHost)), "succeeded", "")
	child := strings.Replace(declare(`{default: "`+ownHost+`"}`, inHost), "out.jsonl", `"${feed.id}.jsonl"`, 1)
	wantEnd(t, "the default", s.run("child", child, nil), "succeeded", "")

	_, err := s.full.PutPipeline(patient(t), "parent", []byte("name: parent\nsource: {push: {}}\ntargets: [{feed: {pipeline: child, params: {p: host}}}]"))
	harness.Must(t, err)
	feed, err := s.full.PushRecords(patient(t), "parent", nil, "text/csv", []byte("host\n"+otherHost+"\n"), "")
	harness.Must(t, err)
	feed, err = s.full.WaitFeed(patient(t), feed.ID)
	harness.Must(t, err)
	if told := errorOf(feed) + send(t, s.Node, readToken, "GET /v1/feeds/"+feed.ID+"/violations", "").body; !strings.Contains(told, picks) {
		t.Errorf("a pushed record picked a child's server: %s", told)
	}
}
