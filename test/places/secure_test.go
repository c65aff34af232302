package places

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/gridnode/gridnode/test/harness"
)

// checkTLS copies a file from a URL into S3 and out again, through a server with a certificate of its own.
// The program is run because a process reads its trusted certificates only once.
func checkTLS(t *testing.T, plain place, address string) {
	const rows = "id,name\n1,café\n"
	routes := http.NewServeMux()
	routes.Handle("/", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}))
	routes.HandleFunc("/export.csv", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, rows) })
	server := httptest.NewUnstartedServer(routes)
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	secure := plain
	secure.auth = s3Auth(server.URL, "${secrets.KEY}")

	_, err := secure.read(t, client, "changing.csv")
	wantRefusal(t, err, "certificate")
	_, err = place{url: server.URL, auth: "{bearer: a-token}"}.read(t, client, "export.csv")
	wantRefusal(t, err, "SSL_CERT_FILE")

	dir := t.TempDir()
	authority := filepath.Join(dir, "authority.pem")
	harness.Must(t, os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o644))
	secure.auth = s3Auth(server.URL, secretKey)
	for _, keys := range [][2]string{{"path: " + server.URL + "/export.csv", secure.keys("tls/a.parquet")}, {secure.keys("tls/*"), "path: back.csv"}} {
		definition := fmt.Sprintf("name: copy\nsource: {file: {%s}}\ntargets: [{file: {%s}}]\n", keys[0], keys[1])
		harness.Must(t, os.WriteFile(filepath.Join(dir, "copy.yaml"), []byte(definition), 0o644))
		cmd := harness.Command(harness.Gridnode(t), "run", "copy.yaml")
		cmd.Dir, cmd.Env = dir, append(cmd.Environ(), "SSL_CERT_FILE="+authority)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	if got := contents(t, filepath.Join(dir, "back.csv")); string(got) != rows {
		t.Errorf("got %q", got)
	}
}

// serveSFTP stands in for OpenSSH, which takes passwords only from the machine's own accounts.
func serveSFTP(t *testing.T, config *ssh.ServerConfig) (address, hostKey string) {
	_, key, err := ed25519.GenerateKey(nil)
	harness.Must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	harness.Must(t, err)
	config.AddHostKey(signer)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Must(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			running.Go(func() { <-t.Context().Done(); conn.Close() })
			running.Go(func() { serveSession(conn, config, &running) })
		}
	})
	return listener.Addr().String(), ssh.FingerprintSHA256(signer.PublicKey())
}

func serveSession(conn net.Conn, config *ssh.ServerConfig, running *sync.WaitGroup) {
	_, channels, requests, err := ssh.NewServerConn(conn, config)
	if err != nil {
		return
	}
	running.Go(func() { ssh.DiscardRequests(requests) })
	for offered := range channels {
		channel, requests, err := offered.Accept()
		if err != nil {
			return
		}
		if subsystem, ok := <-requests; ok && subsystem.Reply(true, nil) == nil {
			if server, err := sftp.NewServer(channel); err == nil {
				_ = server.Serve() // the client sees any fault
			}
		}
	}
}

func TestSFTPPasswords(t *testing.T) {
	const password = " pä$$: wörd "
	admit := func(user ssh.ConnMetadata, given string) (*ssh.Permissions, error) {
		if user.User() != "ann@example.com" || given != password {
			return nil, errors.New("wrong")
		}
		return nil, nil
	}
	for name, config := range map[string]*ssh.ServerConfig{
		"sent": {PasswordCallback: func(user ssh.ConnMetadata, given []byte) (*ssh.Permissions, error) { return admit(user, string(given)) }},
		"asked for": {KeyboardInteractiveCallback: func(user ssh.ConnMetadata, ask ssh.KeyboardInteractiveChallenge) (*ssh.Permissions, error) {
			answers, err := ask("", "", []string{"Password: "}, []bool{false})
			if err != nil {
				return nil, err
			}
			return admit(user, answers[0])
		}},
	} {
		t.Run(name, func(t *testing.T) {
			address, hostKey := serveSFTP(t, config)
			p := place{
				url: "sftp://ann@example.com@" + address + t.TempDir(), auth: "{sftp: {host_key: '${secrets.HOST}', password: '${secrets.KEY}'}}",
				secrets: map[string]string{"KEY": password, "HOST": hostKey},
			}
			p.feed(t, "a.jsonl", `{"id":1}`).Advance(t, -1)
			if records, err := p.read(t, client, "a.jsonl"); fmt.Sprint(records, err) != `[{"id":1}] <nil>` {
				t.Errorf("got %s, %v", records, err)
			}
			_, err := p.withSecret("KEY", "not-the-password").read(t, client, "a.jsonl")
			if wantRefusal(t, err, "refused the user's password or key"); strings.Contains(fmt.Sprint(err), "not-the-password") {
				t.Errorf("the password is in: %v", err)
			}
		})
	}
}
