package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/gridnode/gridnode/connect/files"
	"github.com/gridnode/gridnode/connect/httpclient"
)

// backupPlace is a file, an S3 object, or standard input or output.
type backupPlace struct {
	shown, name string
	store       files.Writable // nil for the standard streams
	local       bool
	close       func()
}

func openBackupPlace(ctx context.Context, text string) (*backupPlace, error) {
	p := &backupPlace{shown: text, close: func() {}}
	switch {
	case text == "-":
		p.shown = "the standard stream"
	case strings.HasPrefix(text, "s3://"):
		outbound := httpclient.New(nil)
		store, name, err := files.OpenS3(ctx, outbound, text)
		if err != nil {
			outbound.Close()
			return nil, usagef("%s: %w", text, err)
		}
		p.store, p.name, p.close = store, name, outbound.Close
	case strings.Contains(text, "://"):
		return nil, usagef("a backup is a file, an s3:// URL, or - for a pipe")
	default:
		if info, err := os.Stat(text); text == "" || strings.HasSuffix(text, "/") || err == nil && !info.Mode().IsRegular() {
			return nil, usagef("%s is not a file: name one, or - for a pipe", word(text))
		}
		name, err := filepath.Abs(text)
		if err != nil {
			return nil, err
		}
		p.store, p.name, p.local = files.Free(filepath.Dir(name)), name, true
	}
	return p, nil
}

func (p *backupPlace) standard() bool { return p.store == nil }

func (p *backupPlace) checkFree(ctx context.Context, force bool) error {
	if force {
		return nil
	}
	switch _, err := p.store.Stat(ctx, p.name); {
	case err == nil:
		return usagef("%s exists: choose another name, or replace it with --force", word(p.shown))
	case !errors.Is(err, fs.ErrNotExist):
		return p.explain(err)
	}
	return nil
}

// explain puts the variables in the place of the pipeline key that S3's refusals name.
func (p *backupPlace) explain(err error) error {
	const key = "`auth.s3`"
	if err != nil && strings.Contains(err.Error(), key) {
		return errors.New(strings.ReplaceAll(err.Error(), key, "$AWS_ACCESS_KEY_ID, $AWS_SECRET_ACCESS_KEY"))
	}
	return err
}

// create leaves a file or object as it was unless content succeeds.
func (p *backupPlace) create(ctx context.Context, content func(io.Writer) error) error {
	if p.standard() {
		return content(os.Stdout)
	}
	if !p.local {
		_, err := p.store.Create(ctx, p.name, "", content)
		return p.explain(err)
	}
	if err := os.MkdirAll(filepath.Dir(p.name), 0o777); err != nil {
		return err
	}
	// Only its owner can read it, which suits a file that holds all of a cluster's records.
	part, err := os.CreateTemp(filepath.Dir(p.name), ".gridnode-backup-*.part")
	if err != nil {
		return err
	}
	defer os.Remove(part.Name())
	if err = content(part); err == nil {
		err = part.Sync()
	}
	if err = errors.Join(err, part.Close()); err != nil {
		return err
	}
	return p.store.Rename(ctx, part.Name(), p.name)
}

// read passes the content and its size, or 0 if that is unknown.
func (p *backupPlace) read(ctx context.Context, use func(from io.Reader, size int64) error) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", p.shown, p.explain(err))
		}
	}()
	if p.standard() {
		return use(os.Stdin, 0)
	}
	file, err := p.store.Open(ctx, p.name)
	if errors.Is(err, fs.ErrNotExist) {
		return usagef("there is no such file")
	} else if err != nil {
		return err
	}
	defer file.Close()
	version, err := file.Version()
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	return use(io.NewSectionReader(file, 0, version.Size), version.Size)
}

// meter shows on stderr how much of a stream has been read: in one line on a
// terminal, and otherwise in a line now and then.
type meter struct {
	io.Reader
	screen *screen
	verb   string
	size   int64

	// An HTTP request may still read its body after the reply has come.
	mu           sync.Mutex
	read         int64
	next         time.Time
	shown, ended bool
}

func (a *app) meter(verb string, size int64, from io.Reader) *meter {
	m := &meter{Reader: from, screen: a.errOut, verb: verb, size: size}
	m.next = time.Now().Add(m.interval())
	return m
}

func (m *meter) interval() time.Duration {
	if m.screen.terminal {
		return 100 * time.Millisecond
	}
	return 5 * time.Second
}

func (m *meter) Read(p []byte) (int, error) {
	n, err := m.Reader.Read(p)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.read += int64(n); m.ended || time.Now().Before(m.next) {
		return n, err
	}
	m.next, m.shown = time.Now().Add(m.interval()), true
	line := m.verb + " " + humanize.IBytes(uint64(m.read))
	if m.size > 0 {
		line += " of " + humanize.IBytes(uint64(m.size))
	}
	if m.screen.terminal {
		m.screen.printf("\r\x1b[K%s", line)
	} else {
		m.screen.printf("%s\n", line)
	}
	return n, err
}

func (m *meter) end() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.ended = true; m.shown && m.screen.terminal {
		m.screen.printf("\r\x1b[K")
	}
}
