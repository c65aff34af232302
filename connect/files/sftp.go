package files

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"path"
	"strings"

	"github.com/pkg/sftp"

	"github.com/gridnode/gridnode/connect/httpclient"
	"github.com/gridnode/gridnode/pipeline"
)

// server is a user's files on an SFTP server. Relative names start at the user's home.
type server struct {
	*session
	origin, key string
	secrets     httpclient.Secrets
	detach      func() bool // from its life
	broken      bool
}

func (p *Place) openSFTP(life context.Context, env pipeline.Env, authority string) (Store, error) {
	u, err := url.Parse("sftp://" + authority)
	if err != nil {
		return nil, fmt.Errorf("%q is not a user and a server, such as user@host:22", authority)
	}
	auth, fill := p.auth.SFTP, filler{env: env}
	l := login{
		user: u.User.Username(), address: net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "22")), hostKey: fill.text(auth.HostKey),
		password: fill.secret(auth.Password), privateKey: fill.secret(auth.PrivateKey), passphrase: fill.secret(auth.Passphrase),
	}
	if fill.err != nil {
		return nil, fill.err
	}
	s := &server{origin: "sftp://" + authority, key: fmt.Sprintf("%p %q", p.client, l), secrets: fill.secrets}
	if s.session, _ = idleSessions.Take(s.key); s.session == nil {
		if s.session, err = l.connect(life, p.client.Dialer()); err != nil {
			return nil, &remoteError{message: s.origin + ": " + s.secrets.Redact(err.Error()), passing: Passing(err)}
		}
	}
	s.detach = context.AfterFunc(life, func() { s.conn.Close() })
	return s, nil
}

func (s *server) Close() error {
	if s.detach() && !s.broken {
		idleSessions.Put(s.key, s.session)
		return nil
	}
	return s.conn.Close()
}

func (s *server) Show(name string) string {
	if path.IsAbs(name) {
		return s.origin + name
	}
	return s.origin + "/~/" + name
}

// explain takes all but a server's own refusals to be passing. One that is full says only "failure".
func (s *server) explain(name string, err error) error {
	if err == nil {
		return nil
	}
	e := &remoteError{message: s.Show(name) + ": " + s.secrets.Excerpt([]byte(err.Error()))}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		e.cause = fs.ErrNotExist
	case !errors.Is(err, fs.ErrPermission) && !unsupported(err):
		e.passing, s.broken = true, true
	}
	return e
}

func unsupported(err error) bool {
	status, ok := errors.AsType[*sftp.StatusError](err)
	return ok && status.FxCode() == sftp.ErrSSHFxOpUnsupported
}

func (s *server) Stat(_ context.Context, name string) (Version, error) {
	info, err := s.Client.Stat(name)
	if err != nil {
		return Version{}, s.explain(name, err)
	}
	return versionOf(s.Show(name), info)
}

func (s *server) Find(ctx context.Context, pattern string) ([]Entry, error) {
	return find(ctx, s, pattern, "")
}

func (s *server) children(ctx context.Context, dir, prefix string) (found []child, err error) {
	infos, err := s.ReadDirContext(ctx, dir)
	for _, info := range infos {
		if c := (child{base: info.Name(), folder: info.IsDir()}); strings.HasPrefix(c.base, prefix) {
			if version, err := versionOf(c.base, info); err == nil {
				c.version = &version
			}
			found = append(found, c)
		}
	}
	return found, s.explain(dir, err)
}

func (s *server) List(ctx context.Context, dir, prefix string) ([]string, error) {
	return basesOf(s.children(ctx, dir, prefix))
}

func (s *server) Open(_ context.Context, name string) (File, error) {
	file, err := s.Client.Open(name)
	if err != nil {
		return nil, s.explain(name, err)
	}
	f := &serverFile{server: s, file: file}
	version, err := f.Version()
	if err != nil {
		file.Close()
		return nil, err
	}
	f.readAhead = readAhead{size: version.Size, fetch: func(p []byte, offset int64) error {
		if n, err := file.ReadAt(p, offset); n < len(p) {
			return s.explain(name, err)
		}
		return nil
	}}
	return f, nil
}

type serverFile struct {
	readAhead
	server *server
	file   *sftp.File
}

func (f *serverFile) Close() error { return f.file.Close() }

func (f *serverFile) Version() (Version, error) {
	info, err := f.file.Stat()
	if err != nil {
		return Version{}, f.server.explain(f.file.Name(), err)
	}
	return versionOf(f.server.Show(f.file.Name()), info)
}

func (s *server) Create(_ context.Context, name, like string, content func(io.Writer) error) (int64, error) {
	if err := s.MkdirAll(path.Dir(name)); err != nil {
		return 0, s.explain(path.Dir(name), err)
	}
	file, err := s.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return 0, s.explain(name, err)
	}
	if err := s.restrict(name, like, 0o600); err != nil {
		file.Close()
		return 0, err
	}
	return s.writeFrom(file, 0, content)
}

// restrict gives a file the group and permissions of another, if there is one, and those of more.
func (s *server) restrict(name, like string, more fs.FileMode) error {
	model, err := s.Client.Stat(like)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	own, ownErr := s.Client.Stat(name)
	if err := cmp.Or(err, ownErr); err != nil {
		return s.explain(name, err)
	}
	mode, ids := model.Mode().Perm()|more, own.Sys().(*sftp.FileStat)
	if group := model.Sys().(*sftp.FileStat).GID; group != ids.GID && s.Chown(name, int(ids.UID), int(group)) != nil {
		mode = withoutGroup(mode)
	}
	if mode == own.Mode().Perm() {
		return nil
	}
	return s.explain(name, s.Chmod(name, mode))
}

func (s *server) Append(_ context.Context, name string, offset int64, content func(io.Writer) error) (int64, error) {
	file, err := s.OpenFile(name, os.O_WRONLY)
	if err != nil {
		return 0, s.explain(name, err)
	}
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size > offset {
		err = file.Truncate(offset)
	}
	if err = s.explain(name, err); err == nil && size < offset {
		err = shorter(s.Show(name), size, offset)
	}
	if err != nil {
		file.Close()
		return 0, err
	}
	return s.writeFrom(file, offset, content)
}

func (s *server) writeFrom(file *sftp.File, offset int64, content func(io.Writer) error) (int64, error) {
	// Large writes travel as many packets at once.
	out := bufio.NewWriterSize(writerFunc(func(p []byte) (int, error) {
		n, err := file.WriteAt(p, offset)
		offset += int64(n)
		return n, s.explain(file.Name(), err)
	}), 1<<20)
	err := content(out)
	if err == nil {
		err = out.Flush()
	}
	if err == nil {
		// A server may lack the extension, or name it and keep the file where it does not apply.
		if syncErr := file.Sync(); !unsupported(syncErr) {
			err = s.explain(file.Name(), syncErr)
		}
	}
	return offset, cmp.Or(err, s.explain(file.Name(), file.Close()))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

// Rename first removes the old file on a server that lacks OpenSSH's rename, since the protocol's own replaces nothing.
func (s *server) Rename(ctx context.Context, from, to string) error {
	if err := s.restrict(from, to, 0); err != nil {
		return err
	}
	if _, atomic := s.HasExtension("posix-rename@openssh.com"); atomic {
		return s.explain(to, s.PosixRename(from, to))
	}
	if err := s.Remove(ctx, to); err != nil {
		return err
	}
	return s.explain(to, s.Client.Rename(from, to))
}

func (s *server) Remove(_ context.Context, name string) error {
	if err := s.Client.Remove(name); !errors.Is(err, fs.ErrNotExist) {
		return s.explain(name, err)
	}
	return nil
}
