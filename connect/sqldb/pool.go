package sqldb

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"

	"github.com/jmoiron/sqlx"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

const (
	// maxConnections bounds what one node's readers, and its writers, hold to one
	// URL. Servers allow about a hundred, and the whole cluster shares them.
	maxConnections = 8
	// idleTime is how long a connection, and then its pool, is kept for the next use.
	idleTime       = time.Minute
	connectTimeout = 30 * time.Second
)

var errSocket = errors.New("a node that serves reaches databases by host and port, not by a Unix socket")

type dialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Pool holds a node's connections to all databases.
type Pool struct {
	deny httpclient.DenyList

	mu   sync.Mutex
	open map[poolKey]*shared
}

type shared struct {
	db       *sqlx.DB
	users    int
	lastUsed time.Time
}

// NewPool returns a pool that dials no address on the list.
func NewPool(deny httpclient.DenyList) *Pool {
	return &Pool{deny: deny, open: map[poolKey]*shared{}}
}

// DB is one database. Pass every error that comes of using it through Explain.
type DB struct {
	*Dialect
	Conns *sqlx.DB

	secrets httpclient.Secrets
	release func()
}

// Release ends the use of db.
func (db *DB) Release() { db.release() }

// Open does not connect yet. Its errors are permanent.
func (p *Pool) Open(env pipeline.Env, url pipeline.Template, access Access) (*DB, error) {
	a, err := resolve(env, url, access)
	if err != nil {
		return nil, pipeline.Permanent(err)
	}
	db := &DB{Dialect: a.dialect, secrets: a.secrets}
	if a.dialect == SQLite {
		// A kept connection would go on using a file that has been replaced.
		conns, err := a.dialect.open(a, nil)
		if err != nil {
			return nil, db.Explain(pipeline.Permanent(err))
		}
		db.Conns, db.release = sqlx.NewDb(conns, a.dialect.Name), func() { conns.Close() }
		return db, nil
	}
	s, err := p.acquire(a)
	if err != nil {
		return nil, db.Explain(pipeline.Permanent(err))
	}
	db.Conns, db.release = s.db, sync.OnceFunc(func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		s.users, s.lastUsed = s.users-1, time.Now()
	})
	return db, nil
}

func (p *Pool) acquire(a *address) (*shared, error) {
	p.closeIf(func(s *shared) bool { return s.users == 0 && time.Since(s.lastUsed) > idleTime })
	p.mu.Lock()
	defer p.mu.Unlock()
	s := p.open[a.poolKey]
	if s == nil {
		conns, err := a.dialect.open(a, p.dialer(a.confined))
		if err != nil {
			return nil, err
		}
		conns.SetMaxOpenConns(maxConnections)
		conns.SetMaxIdleConns(maxConnections)
		conns.SetConnMaxIdleTime(idleTime)
		s = &shared{db: sqlx.NewDb(conns, a.dialect.Name)}
		p.open[a.poolKey] = s
	}
	s.users++
	return s, nil
}

func (p *Pool) dialer(confined bool) dialFunc {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		switch {
		case network != "unix":
			return p.deny.Dialer().DialContext(ctx, network, address)
		case confined:
			return nil, errSocket
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
}

// Close closes every connection.
func (p *Pool) Close() { p.closeIf(func(*shared) bool { return true }) }

func (p *Pool) closeIf(unwanted func(*shared) bool) {
	var closing []*shared
	p.mu.Lock()
	for key, s := range p.open {
		if unwanted(s) {
			closing = append(closing, s)
			delete(p.open, key)
		}
	}
	p.mu.Unlock()
	for _, s := range closing {
		s.db.Close()
	}
}
