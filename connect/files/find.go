package files

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"
)

// Find takes a name that exists as it is, so "report [1].csv" needs no escaping. As in a shell, a
// wildcard does not match a leading dot, which keeps unfinished uploads and part files out.
func (l *Local) Find(ctx context.Context, pattern string) ([]string, error) {
	_, err := l.Stat(ctx, pattern)
	if err == nil {
		return []string{pattern}, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names, err := l.expand(ctx, path.Clean(pattern))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", pattern, err)
	}
	var found []string
	for _, name := range names {
		info, err := l.stat(name)
		if err != nil && !absent(err) {
			return nil, err
		}
		if err == nil && !info.IsDir() {
			found = append(found, name)
		}
	}
	if len(found) == 0 {
		return nil, noMatch{pattern, l.dir}
	}
	slices.Sort(found)
	return found, nil
}

// expand differs from fs.Glob in reporting a folder that it cannot read, rather than leaving its files out.
func (l *Local) expand(ctx context.Context, pattern string) ([]string, error) {
	if !strings.ContainsAny(pattern, wildcards) {
		return []string{pattern}, nil
	}
	if info, err := l.stat(pattern); err == nil && info.IsDir() {
		return []string{pattern}, nil
	}
	last := path.Base(pattern)
	if _, err := path.Match(last, ""); err != nil {
		return nil, err
	}
	dirs, err := l.expand(ctx, path.Dir(pattern))
	if err != nil {
		return nil, err
	}
	var names []string
	for _, dir := range dirs {
		entries, err := l.List(ctx, dir)
		if err != nil && !absent(err) {
			return nil, err
		}
		for _, entry := range entries {
			if ok, _ := path.Match(last, entry); ok && (entry[0] != '.' || last[0] == '.') {
				names = append(names, path.Join(dir, entry))
			}
		}
	}
	return names, nil
}

const wildcards = `*?[\`

// Literal escapes text so that it matches only itself in a glob.
func Literal(text string) string { return literal.Replace(text) }

var literal = strings.NewReplacer(`*`, `\*`, `?`, `\?`, `[`, `\[`, `\`, `\\`)

func absent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

type noMatch struct{ pattern, dir string }

func (e noMatch) Error() string {
	if path.IsAbs(e.pattern) {
		return "no file matches " + e.pattern
	}
	return fmt.Sprintf("no file matches %s in %s", e.pattern, e.dir)
}

func (noMatch) Unwrap() error { return fs.ErrNotExist }
