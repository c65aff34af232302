package files

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// A server is asked for a sign of life every keepAlive, and given up when it has been silent for silence.
const keepAlive, silence = 15 * time.Second, time.Minute

type sftpAuth struct {
	HostKey    pipeline.Template `key:"host_key" doc:"The server's public key, as in known_hosts, or its SHA256 fingerprint. Several go on a line each."`
	Password   pipeline.Template `key:"password" doc:"The user's password."`
	PrivateKey pipeline.Template `key:"private_key" doc:"The user's private key, as the text of its file."`
	Passphrase pipeline.Template `key:"passphrase" doc:"What the private key is encrypted with."`
}

// login is all that a connection is made from, and so says which may be shared.
type login struct{ user, address, hostKey, password, privateKey, passphrase string }

type session struct {
	*sftp.Client
	conn net.Conn
}

// idleSessions spares a target a handshake for each delivery.
var idleSessions = Shelf[*session]{Life: 10 * time.Second, Room: 16, Drop: func(s *session) { s.conn.Close() }}

// hostKeyKinds are asked for in turn, since a fingerprint does not say which of a server's keys it is of.
var hostKeyKinds = [][]string{
	{ssh.KeyAlgoED25519},
	{ssh.KeyAlgoECDSA256, ssh.KeyAlgoECDSA384, ssh.KeyAlgoECDSA521},
	{ssh.KeyAlgoRSASHA512, ssh.KeyAlgoRSASHA256, ssh.KeyAlgoRSA},
}

var errHostKey = errors.New("unknown host key")

func (l login) connect(ctx context.Context, dialer *net.Dialer) (*session, error) {
	methods, err := l.methods()
	if err != nil {
		return nil, err
	}
	var shown []ssh.PublicKey
	config := &ssh.ClientConfig{User: l.user, Auth: methods, HostKeyCallback: func(_ string, _ net.Addr, key ssh.PublicKey) error {
		if l.trusts(key) {
			return nil
		}
		shown = append(shown, key)
		return errHostKey
	}}
	for kinds := slices.Clone(hostKeyKinds); len(kinds) > 0; {
		config.HostKeyAlgorithms = slices.Concat(kinds...)
		s, err := dial(ctx, dialer, l.address, config)
		_, noOther := errors.AsType[*ssh.AlgorithmNegotiationError](err)
		if noOther && len(shown) > 0 {
			break
		}
		if !errors.Is(err, errHostKey) {
			return s, explainLogin(err, noOther)
		}
		last := slices.IndexFunc(kinds, func(kind []string) bool { return slices.Contains(kind, shown[len(shown)-1].Type()) })
		if last < 0 || l.hostKey == "" {
			break
		}
		kinds = kinds[last+1:]
	}
	return nil, fmt.Errorf("the server's host key is %s, which `auth.sftp.host_key` does not name: set it once the server's owner has confirmed it",
		ssh.FingerprintSHA256(shown[0]))
}

func explainLogin(err error, incompatible bool) error {
	switch {
	case err == nil, incompatible, errors.Is(err, httpclient.ErrDenied):
		return err
	case strings.Contains(err.Error(), "unable to authenticate"): // the library has no type for this
		return errors.New("the server refused the user's password or key: check the user in the path, and `auth.sftp`")
	}
	return &remoteError{message: err.Error(), passing: true}
}

func (l login) trusts(key ssh.PublicKey) bool {
	encoded := strings.Fields(string(ssh.MarshalAuthorizedKey(key)))[1]
	for line := range strings.Lines(l.hostKey) {
		words := strings.Fields(line)
		if len(words) > 0 && !strings.ContainsAny(words[0][:1], "#@") && (slices.Contains(words, encoded) || slices.Contains(words, ssh.FingerprintSHA256(key))) {
			return true
		}
	}
	return false
}

func (l login) methods() (methods []ssh.AuthMethod, err error) {
	if l.privateKey != "" {
		signer, err := ssh.ParsePrivateKey([]byte(l.privateKey))
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && l.passphrase != "" {
			signer, err = ssh.ParsePrivateKeyWithPassphrase([]byte(l.privateKey), []byte(l.passphrase))
		}
		if err != nil {
			return nil, fmt.Errorf("`private_key` must be the text of a key file, with its `passphrase` if it has one: %w", err)
		}
		methods = append(methods, ssh.PublicKeys(signer))
	}
	if l.password != "" {
		methods = append(methods, ssh.Password(l.password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
			return slices.Repeat([]string{l.password}, len(questions)), nil
		}))
	}
	return methods, nil
}

func dial(ctx context.Context, dialer *net.Dialer, address string, config *ssh.ClientConfig) (*session, error) {
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	secured, channels, requests, err := ssh.NewClientConn(impatient{conn}, address, config)
	if err != nil {
		return nil, err // it has closed conn
	}
	client := ssh.NewClient(secured, channels, requests)
	files, err := sftp.NewClient(client, sftp.UseConcurrentWrites(true))
	if err != nil {
		conn.Close()
		return nil, err
	}
	var ask func()
	ask = func() { // ends with the connection
		if _, _, err := client.SendRequest("keepalive@openssh.com", true, nil); err == nil {
			time.AfterFunc(keepAlive, ask)
		}
	}
	time.AfterFunc(keepAlive, ask)
	return &session{files, conn}, nil
}

// impatient is a connection that fails when its peer is silent for too long.
type impatient struct{ net.Conn }

func (c impatient) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(silence)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
