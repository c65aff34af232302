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

// ListenTCP listens on a real address. With keys of 32 bytes, connections use
// TLS 1.3: each end proves that it has its first key, which must be among the other's.
func ListenTCP(address string, keys ...[]byte) (Network, error) {
	network := &tcp{}
	var err error
	if len(keys) > 0 && keys[0] != nil {
		if network.tls, err = sharedKeyTLS(keys); err != nil {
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

// sharedKeyTLS derives a key pair from each key of the cluster. A peer is genuine
// if it signs the handshake with one of them; names and dates play no part.
func sharedKeyTLS(keys [][]byte) (*tls.Config, error) {
	private := ed25519.NewKeyFromSeed(keys[0])
	var genuine []ed25519.PublicKey
	for _, key := range keys {
		genuine = append(genuine, ed25519.NewKeyFromSeed(key).Public().(ed25519.PublicKey))
	}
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
			for _, known := range genuine {
				if len(state.PeerCertificates) > 0 && known.Equal(state.PeerCertificates[0].PublicKey) {
					return nil
				}
			}
			return errors.New("the peer has another cluster key")
		},
	}, nil
}
