package security

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"database/sql"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/gridnode/gridnode/api"
	"github.com/gridnode/gridnode/client"
	"github.com/gridnode/gridnode/client/sqldriver"
	"github.com/gridnode/gridnode/test/harness"
)

// issue writes a new self-signed certificate and its key into a folder.
func issue(t *testing.T, dir, address string) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(address)}, NotAfter: time.Now().Add(time.Hour)}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Must(t, err)
	return write(t, dir, "cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))),
		write(t, dir, "key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
}

func TestEveryCallerSpeaksHTTPSAndARenewalIsPickedUp(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	n := harness.New(t, "--partitions", "4").Define()
	host, _, _ := net.SplitHostPort(n.HTTP)
	cert, key := issue(t, dir, host)
	n.Flags = []string{"--token", fullToken + "," + newKey, "--tls-cert", cert, "--tls-key", key}
	n.Start()
	base := "https://" + n.HTTP
	trusting := func(token string) *client.Client {
		roots, err := client.ReadCAFile(cert)
		harness.Must(t, err)
		return connect(t, base, client.Token(token), client.RootCAs(roots))
	}
	harness.Eventually(t, "the node", func() error { return trusting("").Ready(t.Context()) })
	for _, token := range []string{fullToken, newKey} {
		_, err := trusting(token).SubmitJob(patient(t), api.JobRequest{Kind: "noop"})
		harness.Must(t, err)
	}

	db, err := sql.Open(sqldriver.Name, base+"?"+url.Values{"token": {fullToken}, "ca_file": {cert}}.Encode())
	harness.Must(t, err)
	defer db.Close()
	var one int
	harness.Must(t, db.QueryRowContext(patient(t), "SELECT 1").Scan(&one))

	for words, c := range map[string]struct{ env, args []string }{
		base:                   {[]string{"GRIDNODE_TOKEN=" + fullToken, "GRIDNODE_CA_FILE=" + cert}, []string{"status", "--url", base}},
		"Give one of the node": {nil, []string{"status", "--url", base, "--ca-file", cert}},
		"with --ca-file":       {nil, []string{"status", "--url", base, "--token", fullToken}},
		"URL with https://":    {nil, []string{"status", "--url", strings.Replace(base, "https", "http", 1)}},
		"--token-file":         {[]string{"GRIDNODE_TOKEN=" + fullToken}, []string{"status", "--help"}},
		"--cluster-key-file":   {[]string{"GRIDNODE_TOKEN=" + fullToken}, []string{"serve", "--token", fullToken, "--help"}},
	} {
		cmd := harness.Command(harness.Gridnode(t), c.args...)
		cmd.Env = append(cmd.Env, c.env...)
		out, err := cmd.CombinedOutput()
		if !strings.Contains(string(out), words) || strings.Contains(string(out), fullToken) || words == base && err != nil {
			t.Errorf("%v: want %q and no token, got %v:\n%s", c.args, words, err, out)
		}
	}

	harness.Must(t, os.Truncate(key, 10))
	harness.Must(t, trusting("").Healthy(patient(t)))
	before := trusting("")
	issue(t, dir, host)
	harness.Must(t, trusting("").Healthy(patient(t)))
	if before.Healthy(patient(t)) == nil {
		t.Error("the old certificate is still served")
	}
}
