// Package sqldriver makes the grid's tables a database/sql database:
//
//	db, err := sql.Open("gridnode", "http://127.0.0.1:8420")
//
// Rows stream, decimals keep every digit, and a write is applied once however
// often it has to be sent. A transaction holds writes to one partition, and is
// sent as a whole when it is committed.
package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net/url"
	"strconv"

	"github.com/gridnode/gridnode/client"
)

// Name is what the driver is registered as.
const Name = "gridnode"

func init() { sql.Register(Name, gridDriver{}) }

// OpenDB returns a database on a client, such as an embedded node's. Closing it leaves the client open.
func OpenDB(c *client.Client) *sql.DB { return sql.OpenDB(&connector{client: c}) }

type gridDriver struct{}

func (gridDriver) Open(name string) (driver.Conn, error) {
	c, err := parse(name)
	if err != nil {
		return nil, err
	}
	return &conn{connector: c, sole: true}, nil
}

func (gridDriver) OpenConnector(name string) (driver.Connector, error) { return parse(name) }

// connector is what the connections of one database share.
type connector struct {
	client       *client.Client
	stale, owned bool
}

// parse reads a URL with the settings in its query. Errors quote no value, which may be the token.
func parse(name string) (*connector, error) {
	u, err := url.Parse(name)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" {
		return nil, errors.New("gridnode: the data source must be a URL such as " + client.DefaultURL)
	}
	settings, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return nil, errors.New("gridnode: the settings in the data source must be percent-encoded")
	}
	c := &connector{owned: true}
	var options []client.Option
	for key := range settings {
		on, err := strconv.ParseBool(settings.Get(key))
		switch {
		case key == "token":
			options = append(options, client.Token(settings.Get(key)))
		case key == "ca_file":
			roots, err := client.ReadCAFile(settings.Get(key))
			if err != nil {
				return nil, fmt.Errorf("gridnode: ca_file: %w", err)
			}
			options = append(options, client.RootCAs(roots))
		case key != "stale" && key != "pinned":
			return nil, errors.New("gridnode: the data source has an unknown setting; there are token, ca_file, stale and pinned")
		case err != nil:
			return nil, fmt.Errorf("gridnode: %s must be true or false", key)
		case key == "stale":
			c.stale = on
		case on:
			options = append(options, client.Pinned())
		}
	}
	u.RawQuery, u.ForceQuery, u.Fragment = "", false, ""
	c.client = client.New(u.String(), options...)
	return c, nil
}

func (c *connector) Connect(context.Context) (driver.Conn, error) { return &conn{connector: c}, nil }

func (c *connector) Driver() driver.Driver { return gridDriver{} }

// Close is called by sql.DB's.
func (c *connector) Close() error {
	if c.owned {
		c.client.Close()
	}
	return nil
}
