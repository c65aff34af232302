package gridnode

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"

	"github.com/hashicorp/go-sockaddr"
)

// listen opens the API's port, for HTTPS if there is a certificate.
func (n *Node) listen() (err error) {
	s := n.settings
	served := &certificate{certFile: s.TLSCert, keyFile: s.TLSKey, log: n.log}
	if s.TLSCert != "" {
		if _, err := served.reload(); err != nil {
			return fmt.Errorf("%w: tls-cert and tls-key: %w", ErrSettings, err)
		}
	}
	if n.listener, err = net.Listen("tcp", s.HTTP); err != nil {
		return fmt.Errorf("open the API's port (--http): %w", err)
	}
	if s.TLSCert != "" {
		n.listener = tls.NewListener(n.listener, &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: served.get})
	}
	return nil
}

// advertisedAPI is where clients find this node: HOST:PORT, after https:// if it serves that.
func (n *Node) advertisedAPI() string {
	if n.listener == nil {
		return ""
	}
	bound := n.listener.Addr().(*net.TCPAddr)
	host := bound.IP.String()
	switch {
	case bound.IP.IsLoopback():
	case n.settings.Advertise != "":
		host = n.settings.Advertise // A name stays a name, for the certificate to match.
	case bound.IP.IsUnspecified():
		// Without one the wildcard stays, and clients keep to the URL that they were given.
		if private, _ := sockaddr.GetPrivateIP(); private != "" {
			host = private
		}
	}
	address := net.JoinHostPort(host, strconv.Itoa(bound.Port))
	if n.settings.TLSCert != "" {
		return "https://" + address
	}
	return address
}

// certificate follows a pair of files. They are read for each handshake, which
// costs far more, and unlike a modification time that misses no renewal.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu              sync.Mutex
	certPEM, keyPEM []byte
	current         *tls.Certificate
}

// reload keeps the last good pair, since a renewal replaces one file before the
// other. It reports each state of the files once.
func (c *certificate) reload() (changed bool, err error) {
	certPEM, certErr := os.ReadFile(c.certFile)
	keyPEM, keyErr := os.ReadFile(c.keyFile)
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && bytes.Equal(certPEM, c.certPEM) && bytes.Equal(keyPEM, c.keyPEM) {
		return false, nil
	}
	c.certPEM, c.keyPEM = certPEM, keyPEM
	if keyErr != nil {
		// The path may be the key itself, given in place of its file.
		keyErr = fmt.Errorf("the key's file cannot be read: %w", errors.Unwrap(keyErr))
	}
	if err := errors.Join(certErr, keyErr); err != nil {
		return false, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err == nil {
		c.current = &pair
	}
	return err == nil, err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	if changed, err := c.reload(); err != nil {
		c.log.Warn("the certificate's files have changed and cannot be used; the last good ones stay", "file", c.certFile, "error", err)
	} else if changed {
		c.log.Info("serving a renewed certificate", "file", c.certFile)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.current, nil
}
