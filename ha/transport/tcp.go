package transport

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
)

type tcp struct {
	net.Listener
	tls *tls.Config
}

// ListenTCP listens on a real address. With a key of 32 bytes, connections use
// TLS 1.3, and both ends must prove that they have the same key.
func ListenTCP(address string, key []byte) (Network, error) {
	network := &tcp{}
	var err error
	if key != nil {
		if network.tls, err = sharedKeyTLS(key); err != nil {
			return nil, err
		}
	}
	if network.Listener, err = net.Listen("tcp", address); err != nil {
		return nil, err
	}
	return network, nil
}

func (n *tcp) Accept() (net.Conn, error) {
	conn, err := n.Listener.Accept()
	if err != nil || n.tls == nil {
		return conn, err
	}
	return abrupt{tls.Server(conn, n.tls)}, nil
}

func (n *tcp) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil || n.tls == nil {
		return conn, err
	}
	return abrupt{tls.Client(conn, n.tls)}, nil
}

// abrupt closes without TLS's farewell, which waits for seconds on a silent peer.
type abrupt struct{ *tls.Conn }

func (c abrupt) Close() error { return c.NetConn().Close() }

// sharedKeyTLS derives one key pair for the whole cluster. A peer is genuine
// if it signs the handshake with that pair; names and dates play no part.
func sharedKeyTLS(key []byte) (*tls.Config, error) {
	private := ed25519.NewKeyFromSeed(key)
	public := private.Public().(ed25519.PublicKey)
	template := &x509.Certificate{}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		return nil, err
	}
	return &tls.Config{
		MinVersion:             tls.VersionTLS13,
		Certificates:           []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: private}},
		ClientAuth:             tls.RequireAnyClientCert,
		SessionTicketsDisabled: true,
		InsecureSkipVerify:     true, // VerifyConnection takes the place of a chain
		VerifyConnection: func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 || !public.Equal(state.PeerCertificates[0].PublicKey) {
				return errors.New("the peer has another cluster key")
			}
			return nil
		},
	}, nil
}
