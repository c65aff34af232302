// Package places checks files in S3 and over SFTP against SeaweedFS and OpenSSH, and formats against DuckDB.
package places

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/crypto/ssh"

	"github.com/gridnode/gridnode/test/harness"
)

func TestMain(m *testing.M) {
	defer harness.RemovePrograms()
	m.Run()
}

// place is a server's files as a pipeline names them, and as another client sees them.
type place struct {
	url, auth string
	secrets   map[string]string
	put       func(t *testing.T, name string, data []byte)
	get       func(t *testing.T, name string) []byte // nil if there is no such file
	list      func(t *testing.T, dir string) []string
}

func (p place) keys(path string) string {
	return fmt.Sprintf("path: '%s/%s', auth: %s", p.url, path, p.auth)
}

func (p place) secret(name string) (string, error) { return p.secrets[name], nil }

func serve(t *testing.T, dir, program string, args ...string) {
	log := filepath.Join(dir, "log")
	harness.ShowLogOnFailure(t, filepath.Base(program), log)
	cmd := harness.Command(program, args...)
	cmd.Dir = dir
	harness.SpawnLogged(t, cmd, log)
}

const bucket, keyID, secretKey = "files", "tester", "a-secret-for-tests"

func s3Auth(endpoint, secret string) string {
	return fmt.Sprintf("{s3: {endpoint: '%s', access_key_id: %s, secret_access_key: '%s'}}", endpoint, keyID, secret)
}

func startSeaweed(t *testing.T) (p place, address string) {
	dir := t.TempDir()
	identities := fmt.Sprintf(`{"identities": [{"name": "tester", "credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, keyID, secretKey)
	harness.Must(t, os.WriteFile(filepath.Join(dir, "s3.json"), []byte(identities), 0o600))
	args := []string{
		"server", "-dir=" + dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1", "-master.telemetry=false", "-master.peers=none",
		"-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-master.volumeSizeLimitMB=256", "-volume.max=32", "-volume.minFreeSpace=0",
	}
	for _, service := range []string{"master", "volume", "filer", "s3"} {
		addresses := harness.Addresses(t)
		for i, flag := range []string{"port", "port.grpc"} {
			_, port, _ := strings.Cut(addresses[i], ":")
			args = append(args, fmt.Sprintf("-%s.%s=%s", service, flag, port))
		}
		address = addresses[0]
	}
	serve(t, dir, harness.Tool(t, "weed", "seaweedfs"), args...)

	client, err := minio.New(address, &minio.Options{Creds: credentials.NewStaticV4(keyID, secretKey, ""), MaxRetries: 1})
	harness.Must(t, err)
	harness.Eventually(t, "SeaweedFS", func() error { return client.MakeBucket(t.Context(), bucket, minio.MakeBucketOptions{}) })
	harness.Eventually(t, "its first volume", func() error {
		_, err := client.PutObject(t.Context(), bucket, "ready", strings.NewReader("x"), 1, minio.PutObjectOptions{})
		return err
	})
	return place{
		url: "s3://" + bucket, auth: s3Auth("http://"+address, "${secrets.KEY}"), secrets: map[string]string{"KEY": secretKey},
		put: func(t *testing.T, name string, data []byte) {
			_, err := client.PutObject(t.Context(), bucket, name, strings.NewReader(string(data)), int64(len(data)), minio.PutObjectOptions{})
			harness.Must(t, err)
		},
		get: func(t *testing.T, name string) []byte {
			local := filepath.Join(t.TempDir(), "object")
			err := client.FGetObject(t.Context(), bucket, name, local, minio.GetObjectOptions{})
			if minio.ToErrorResponse(err).Code != "NoSuchKey" {
				harness.Must(t, err)
			}
			return contents(t, local)
		},
		list: func(t *testing.T, dir string) (names []string) {
			for object := range client.ListObjectsIter(t.Context(), bucket, minio.ListObjectsOptions{Prefix: dir + "/"}) {
				harness.Must(t, object.Err)
				names = append(names, strings.TrimPrefix(object.Key, dir+"/"))
			}
			for upload := range client.ListIncompleteUploads(t.Context(), bucket, dir+"/", true) {
				harness.Must(t, upload.Err)
				names = append(names, "an upload of "+upload.Key)
			}
			return names
		},
	}, address
}

func contents(t *testing.T, name string) []byte {
	data, err := os.ReadFile(name)
	if !os.IsNotExist(err) {
		harness.Must(t, err)
	}
	return data
}

// keyPair returns a private key as the text of its file, and its public key.
func keyPair(t *testing.T, key any) (string, ssh.PublicKey) {
	block, err := ssh.MarshalPrivateKey(key, "")
	harness.Must(t, err)
	signer, err := ssh.NewSignerFromKey(key)
	harness.Must(t, err)
	return string(pem.EncodeToMemory(block)), signer.PublicKey()
}

func edwardsKey(t *testing.T) (string, ssh.PublicKey) {
	_, key, err := ed25519.GenerateKey(nil)
	harness.Must(t, err)
	return keyPair(t, key)
}

// startOpenSSH serves a folder to the current user. The server has two keys, of which the place names the first.
func startOpenSSH(t *testing.T) (p place, root string, second ssh.PublicKey) {
	sshd, err := exec.LookPath("sshd")
	if err != nil {
		sshd = "/usr/sbin/sshd"
	}
	if os.Geteuid() == 0 { // it then confines its children to this folder, which its service would have made
		harness.Must(t, os.MkdirAll("/run/sshd", 0o755))
	}
	curve, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	firstFile, first := edwardsKey(t)
	secondFile, second := keyPair(t, curve)
	userFile, userKey := edwardsKey(t)
	dir, root, address := t.TempDir(), t.TempDir(), harness.Addresses(t)[0]
	for name, text := range map[string]string{
		"first": firstFile, "second": secondFile, "users": string(ssh.MarshalAuthorizedKey(userKey)),
		"config": fmt.Sprintf("ListenAddress %s\nHostKey %s/first\nHostKey %[2]s/second\nAuthorizedKeysFile %[2]s/users\n", address, dir) +
			"PidFile none\nStrictModes no\nAuthenticationMethods publickey\nDisableForwarding yes\nForceCommand internal-sftp\nSubsystem sftp internal-sftp\n",
	} {
		harness.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	serve(t, dir, sshd, "-D", "-e", "-f", filepath.Join(dir, "config"))
	harness.Eventually(t, "OpenSSH", func() error {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			conn.Close()
		}
		return err
	})
	me, err := user.Current()
	harness.Must(t, err)
	return place{
		url: "sftp://" + me.Username + "@" + address + root, auth: "{sftp: {host_key: '${secrets.HOST}', private_key: '${secrets.KEY}'}}",
		secrets: map[string]string{"KEY": userFile, "HOST": "server " + string(ssh.MarshalAuthorizedKey(first))},
		put: func(t *testing.T, name string, data []byte) {
			harness.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(root, name)), 0o755))
			harness.Must(t, os.WriteFile(filepath.Join(root, name), data, 0o644))
		},
		get: func(t *testing.T, name string) []byte { return contents(t, filepath.Join(root, name)) },
		list: func(_ *testing.T, dir string) (names []string) {
			entries, _ := os.ReadDir(filepath.Join(root, dir)) // none if it was never made
			for _, entry := range entries {
				names = append(names, entry.Name())
			}
			return names
		},
	}, root, second
}
