package places

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/formats"
	"github.com/gridnode/gridnode/pipeline"
	"github.com/gridnode/gridnode/pipeline/record"
	filesource "github.com/gridnode/gridnode/sources/file"
	"github.com/gridnode/gridnode/sources/sourcetest"
	filetarget "github.com/gridnode/gridnode/targets/file"
	"github.com/gridnode/gridnode/targets/targettest"
	"github.com/gridnode/gridnode/test/harness"
)

var client = httpclient.New(nil)

func (p place) read(t *testing.T, client *httpclient.Client, path string) ([]string, error) {
	env := sourcetest.Env()
	env.Secret = p.secret
	pages, err := sourcetest.Read(t.Context(), sourcetest.Source(t, filesource.Connector(client), "file: {min_age: 0s, "+p.keys(path)+"}"), env, nil)
	return pages.Records(), err
}

func (p place) feed(t *testing.T, path string, objects ...string) targettest.Feed {
	f := targettest.Feed{Target: targettest.Target(t, filetarget.Connector(client), "file: {"+p.keys(path)+"}"), Env: targettest.Env(t)}
	if f.Env.Secret = p.secret; len(objects) > 0 {
		f.Blocks = append(f.Blocks, targettest.Encode(t, f.Target, 1, objects...))
	}
	return f
}

func (p place) withSecret(name, value string) place {
	p.secrets = map[string]string{"KEY": p.secrets["KEY"], "HOST": p.secrets["HOST"]}
	p.secrets[name] = value
	return p
}

func wantRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if !pipeline.IsPermanent(err) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want a permanent error with %q", err, text)
	}
}

func rowsOf(t *testing.T, name string, data []byte) (rows []targettest.Row) {
	if data == nil {
		return nil
	}
	format, _ := formats.Choose("", name)
	reader, err := format.Open(bytes.NewReader(data), formats.Options{}, formats.Position{})
	harness.Must(t, err)
	for {
		chunk, err := reader.Next(1 << 16)
		if errors.Is(err, io.EOF) {
			return rows
		}
		harness.Must(t, err)
		var b record.Block
		harness.Must(t, chunk.Parse(&b))
		for _, r := range b.Records {
			rows = append(rows, targettest.RowOf(r))
		}
	}
}

// runSuites checks what holds of every place.
func runSuites(t *testing.T, p place) {
	t.Run("as a target", func(t *testing.T) {
		count := 0
		targettest.Run(t, func(t *testing.T) targettest.Case {
			count++
			dir := fmt.Sprint("out/", count)
			f := p.feed(t, dir+"/a.csv")
			return targettest.Case{
				Target: f.Target, Env: f.Env, Whole: true,
				Read: func() []targettest.Row { return rowsOf(t, "a.csv", p.get(t, dir+"/a.csv")) },
				Leftovers: func() []string {
					return slices.DeleteFunc(p.list(t, dir), func(name string) bool { return name == "a.csv" })
				},
			}
		})
	})
	t.Run("as a source of every format", func(t *testing.T) {
		var want []string
		for i, name := range []string{"csv", "parquet", "xlsx", "jsonl.zst", "json.gz"} {
			var objects []string
			for range map[bool]int{true: 1000, false: 200}[i == 0] {
				objects = append(objects, fmt.Sprintf(`{"id":"%d","note":"%s"}`, len(want)+len(objects), strings.Repeat("é", 2500)))
			}
			p.feed(t, fmt.Sprintf("in/day %d/a+b.%s", i, name), objects...).Advance(t, -1)
			want = append(want, objects...)
		}
		p.put(t, "in/day 0/.upload.csv", []byte("id\nhalf"))
		env := sourcetest.Env()
		env.Secret = p.secret
		source := sourcetest.Source(t, filesource.Connector(client), "file: {min_age: 10ms, "+p.keys("in/day */*")+"}")
		sourcetest.Run(t, sourcetest.Case{Source: source, Env: env, Want: want, MinPages: 3})
	})
	t.Run("a file that changes", func(t *testing.T) {
		rows := "id\n" + strings.Repeat(strings.Repeat("a", 999)+"\n", 5000)
		p.put(t, "changing.csv", []byte(rows))
		env := sourcetest.Env()
		env.Secret = p.secret
		source := sourcetest.Source(t, filesource.Connector(client), "file: {min_age: 0s, "+p.keys("changing.csv")+"}")
		pages, err := sourcetest.Read(t.Context(), source, env, nil)
		harness.Must(t, err)
		p.put(t, "changing.csv", []byte(strings.ReplaceAll(rows, "a", "b")))
		_, err = sourcetest.Read(t.Context(), source, env, pages[0].Next)
		wantRefusal(t, err, p.url+"/changing.csv changed")
	})
	t.Run("an empty feed", func(t *testing.T) {
		p.feed(t, "kept.json").Advance(t, -1)
		p.feed(t, "kept.json").Advance(t, -1)
		p.put(t, "kept.json", []byte(`[{"id":1}]`))
		f := p.feed(t, "kept.json")
		_, err := f.Target.Seal(t.Context(), f.Env, nil)
		wantRefusal(t, err, "allow_empty")
	})
	t.Run("refusals", func(t *testing.T) {
		_, err := p.read(t, client, "none/*.csv")
		wantRefusal(t, err, "no file matches "+p.url+"/none/*.csv")
		_, err = p.read(t, httpclient.New(httpclient.DenyList{netip.MustParsePrefix("127.0.0.0/8")}), "changing.csv")
		wantRefusal(t, err, "denied by --egress-deny")
	})
}

func TestS3(t *testing.T) {
	p, address := startSeaweed(t)
	runSuites(t, p)
	t.Run("a wrong key", func(t *testing.T) {
		_, err := p.withSecret("KEY", "not-the-secret").read(t, client, "changing.csv")
		if wantRefusal(t, err, "auth.s3"); strings.Contains(fmt.Sprint(err), "not-the-secret") {
			t.Errorf("the secret is in: %v", err)
		}
	})
	t.Run("over TLS", func(t *testing.T) { checkTLS(t, p, address) })
	t.Run("a backup", func(t *testing.T) { backUpToS3(t, p, address) })
	t.Run("a node is killed", func(t *testing.T) { killDuringUploads(t, p, address) })
}

func TestSFTP(t *testing.T) {
	p, root, secondKey := startOpenSSH(t)
	runSuites(t, p)
	p.put(t, "a.csv", []byte("id\n1\n"))
	t.Run("host keys", func(t *testing.T) {
		if records, err := p.withSecret("HOST", ssh.FingerprintSHA256(secondKey)).read(t, client, "a.csv"); err != nil || len(records) != 1 {
			t.Errorf("by the fingerprint of the server's second key: %v", err)
		}
		_, other := edwardsKey(t)
		for _, key := range []string{"", string(ssh.MarshalAuthorizedKey(other)), "@revoked " + p.secrets["HOST"]} {
			_, err := p.withSecret("HOST", key).read(t, client, "a.csv")
			wantRefusal(t, err, "the server's host key is SHA256:")
		}
	})
	t.Run("a wrong key", func(t *testing.T) {
		other, _ := edwardsKey(t)
		_, err := p.withSecret("KEY", other).read(t, client, "a.csv")
		wantRefusal(t, err, "refused the user's password or key")
	})
	t.Run("a private file stays private", func(t *testing.T) {
		p.put(t, "private/a.csv", nil)
		harness.Must(t, os.Chmod(filepath.Join(root, "private/a.csv"), 0o600))
		for f := p.feed(t, "private/a.csv", `{"id":1}`); !f.Finished; {
			f = f.Advance(t, 1)
			for _, name := range p.list(t, "private") {
				if info, err := os.Stat(filepath.Join(root, "private", name)); err != nil || info.Mode().Perm() != 0o600 {
					t.Errorf("%s: %v, %v", name, info, err)
				}
			}
		}
	})
}
