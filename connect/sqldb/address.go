package sqldb

import (
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// Access is what a connection is for.
type Access bool

// The kinds of access.
const (
	Read  Access = false
	Write Access = true
)

// address is a URL with its references filled in.
type address struct {
	dialect *Dialect
	poolKey
	url     *url.URL // nil for SQLite
	secrets httpclient.Secrets
}

// poolKey holds all that decides how a connection is made.
type poolKey struct {
	text     string
	access   Access
	root     string
	confined bool
}

// CheckURL refuses a URL that is wrong whatever its references hold. It
// returns the dialect, or nil if a reference decides that.
func CheckURL(t pipeline.Template) (*Dialect, error) {
	if strings.HasPrefix(t.String(), "${") {
		return nil, nil
	}
	return DialectOf(t.String())
}

// resolve fills in a URL. A reference at its start may bring any part of it; a later one is one value.
func resolve(env pipeline.Env, t pipeline.Template, access Access) (*address, error) {
	a := &address{poolKey: poolKey{access: access, root: env.FilesRoot, confined: env.Confined}}
	if secret := env.Secret; secret != nil {
		env.Secret = func(name string) (string, error) {
			value, err := secret(name)
			a.secrets = a.secrets.With(value)
			return value, err
		}
	}
	leading := strings.HasPrefix(t.String(), "${")
	text, err := t.Expand(env, func(value string) (string, error) {
		switch {
		case leading:
			leading = false
			a.dialect, _ = DialectOf(strings.TrimSpace(value)) // checked below
			return value, nil
		case a.dialect == SQLite || strings.HasPrefix(t.String(), "sqlite:"):
			return pipeline.PathSegment(value)
		}
		return strings.NewReplacer("+", "%20", "%3A", ":").Replace(url.QueryEscape(value)), nil
	})
	if err != nil {
		return nil, err
	}
	a.text = strings.TrimSpace(text)
	if a.dialect, err = DialectOf(a.text); err != nil || a.dialect == SQLite {
		return a, err
	}
	// The parser's own error would quote the password.
	if a.url, err = url.Parse(a.text); err != nil || a.url.Opaque != "" || strings.Contains(a.text, "#") || strings.Contains(a.url.Path, "@") {
		return nil, errors.New("the database URL is not of the form SCHEME://USER:PASSWORD@HOST:PORT/DATABASE; " +
			"in a password, write % as %25, / as %2F, ? as %3F and # as %23")
	}
	a.secrets = a.secrets.With(a.password(), a.url.Query().Get("sslpassword"))
	return a, nil
}

func (a *address) password() string {
	if password, ok := a.url.User.Password(); ok {
		return password
	}
	return a.url.Query().Get("password")
}

// localPath finds a file that a URL names. With create, it makes the file's folders.
func (a *address) localPath(name string, create bool) (string, error) {
	path := filepath.Clean(name)
	if !filepath.IsAbs(path) {
		path = filepath.Join(a.root, path)
	}
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if a.confined {
		if err := a.checkInside(path); err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
	}
	if create {
		return path, os.MkdirAll(filepath.Dir(path), 0o777)
	}
	_, err = os.Stat(path)
	return path, err
}

// checkInside has os.Root follow the path, which fails if a symbolic link leads out, even to nothing.
func (a *address) checkInside(path string) error {
	dir, err := filepath.Abs(a.root)
	if err != nil {
		return err
	}
	inside, err := filepath.Rel(dir, path)
	if err != nil || !filepath.IsLocal(inside) {
		return files.ErrOutside
	}
	root, err := os.OpenRoot(dir)
	if err == nil {
		defer root.Close()
		_, err = root.Stat(inside)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// localFiles rewrites the parameters that name files.
func (a *address) localFiles(query url.Values, names ...string) error {
	for key, values := range query {
		for _, name := range names {
			if !strings.EqualFold(strings.TrimSpace(key), name) || name == "sslrootcert" && len(values) == 1 && values[0] == "system" {
				continue
			}
			path, err := a.localPath(values[len(values)-1], false)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			query.Set(key, path)
		}
	}
	return nil
}
