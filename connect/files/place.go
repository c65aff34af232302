package files

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/gridnode/gridnode/connect/httpcall"
	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// Auth is the auth key of a file source or target.
type Auth struct {
	httpcall.Auth
	S3   *s3Auth   `key:"s3" doc:"The keys and the server for an s3:// path."`
	SFTP *sftpAuth `key:"sftp" doc:"The server's key and the user's password or key, for an sftp:// path."`
}

// Kind is a kind of place.
type Kind string

// The kinds of place.
const (
	KindLocal Kind = ""
	KindHTTP  Kind = "https"
	KindS3    Kind = "s3"
	KindSFTP  Kind = "sftp"
)

// Place is where a path leads. The path's own text, never a value in it, says what kind of place that is.
type Place struct {
	Kind   Kind
	Path   pipeline.Template
	auth   *Auth
	client *httpclient.Client
}

var (
	scheme       = regexp.MustCompile(`^(\w+)://`)
	withPassword = regexp.MustCompile(`^\w+://[^/@]*:[^/]*@`)
	withName     = regexp.MustCompile(`^\w+://[^/]+/.`)
)

// NewPlace checks the path and auth keys of the connector at at.
func NewPlace(client *httpclient.Client, path pipeline.Template, auth *Auth, at pipeline.At) (*Place, error) {
	p := &Place{Path: path, auth: auth, client: client}
	if match := scheme.FindStringSubmatch(path.String()); match != nil {
		if p.Kind = Kind(match[1]); p.Kind == "http" {
			p.Kind = KindHTTP
		}
	}
	if err := p.checkPath(); err != nil {
		return nil, at.Key("path").Errorf("%v", err)
	}
	switch {
	case auth == nil && p.Kind == KindSFTP:
		return nil, at.Key("path").Errorf("an sftp:// path needs `auth: {sftp: ...}`, with `host_key` and a `password` or `private_key`")
	case auth == nil:
		return p, nil
	case p.Kind == KindLocal:
		return nil, at.Key("auth").Errorf("a local path takes no auth")
	case (auth.S3 != nil) != (p.Kind == KindS3), (auth.SFTP != nil) != (p.Kind == KindSFTP), p.Kind != KindHTTP && auth.Kinds() > 0:
		return nil, at.Key("auth").Errorf("auth takes s3 for an s3:// path, sftp for an sftp:// path, and bearer, basic, api_key or oauth2 for a URL")
	case p.Kind == KindHTTP:
		return p, auth.Check(at.Key("auth"))
	case p.Kind == KindS3 && auth.S3.AccessKeyID.IsZero() != auth.S3.SecretAccessKey.IsZero():
		return nil, at.Key("auth", "s3").Errorf("access_key_id and secret_access_key go together")
	case p.Kind == KindSFTP && auth.SFTP.Password.IsZero() && auth.SFTP.PrivateKey.IsZero():
		return nil, at.Key("auth", "sftp").Errorf("sftp needs a password or a private_key")
	}
	return p, nil
}

func (p *Place) checkPath() error {
	switch name := p.Name(); {
	case p.Kind != KindLocal && p.Kind != KindHTTP && p.Kind != KindS3 && p.Kind != KindSFTP:
		return fmt.Errorf("%s:// is not supported: a path is local, or begins with https://, s3:// or sftp://", p.Kind)
	case withPassword.MatchString(name):
		return errors.New("a path is shown in violations and errors, so a password goes in `auth`")
	case p.Path.Uses("secrets") && (p.Kind != KindHTTP || strings.Contains(name, "secrets.")):
		return errors.New("a path is shown in violations and errors, so it cannot hold a secret, except in a URL's query")
	case p.Kind == KindHTTP:
	case name == "" || strings.HasSuffix(name, "/") || p.Kind != KindLocal && !withName.MatchString(name):
		return errors.New("the path must name a file, not a folder")
	case p.Kind == KindSFTP && !strings.Contains(strings.Split(name, "/")[2], "@"):
		return errors.New("the path must name the user, as in sftp://user@host/folder/file.csv")
	}
	return nil
}

// Name is the path as it was written, without a URL's query.
func (p *Place) Name() string {
	if p.Kind != KindHTTP {
		return p.Path.String()
	}
	name, _, _ := strings.Cut(p.Path.String(), "?")
	return name
}

// Open returns the store that a filled-in path leads to, and the path's name in it. All work in
// the store ends when life does.
func (p *Place) Open(life context.Context, env pipeline.Env, path string) (store Store, name string, err error) {
	_, rest, _ := strings.Cut(path, "://")
	server, name, _ := strings.Cut(rest, "/")
	switch {
	case p.Kind == KindHTTP:
		return p.openHTTP(env)
	case p.Kind == KindS3:
		store, err = p.openS3(life, env, server)
	case p.Kind == KindSFTP:
		if store, err = p.openSFTP(life, env, server); !strings.HasPrefix(name, "~/") {
			name = "/" + name
		}
		name = strings.TrimPrefix(name, "~/")
	case env.Confined:
		store, err = Confined(env.FilesRoot)
		name = path
	default:
		store, name = Free(env.FilesRoot), path
	}
	return store, name, err
}

// filler fills in the templates of an auth key, and notes the values that no message may show.
type filler struct {
	env     pipeline.Env
	secrets httpclient.Secrets
	err     error
}

func (f *filler) text(t pipeline.Template) string {
	text, err := t.Text(f.env)
	if f.err = errors.Join(f.err, err); t.Uses("secrets") {
		f.secrets = f.secrets.With(text)
	}
	return text
}

func (f *filler) secret(t pipeline.Template) string {
	text := f.text(t)
	f.secrets = f.secrets.With(text)
	return text
}
