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

// tree is a store that has folders.
type tree interface {
	Store
	// children returns what a folder holds, of the names with a prefix.
	children(ctx context.Context, dir, prefix string) ([]child, error)
}

type child struct {
	base    string
	folder  bool     // known to be one
	version *Version // if the listing tells it
}

func basesOf(children []child, err error) (bases []string, _ error) {
	for _, c := range children {
		bases = append(bases, c.base)
	}
	return bases, err
}

// find takes a name that exists as it is, so "report [1].csv" needs no escaping. As in a shell, a
// wildcard does not match a leading dot, which keeps unfinished uploads and part files out.
func find(ctx context.Context, t tree, pattern, root string) ([]Entry, error) {
	version, err := t.Stat(ctx, pattern)
	if err == nil {
		return []Entry{{pattern, version}}, nil
	}
	// A server may refuse a name with a wildcard in it, yet list its folder.
	if _, remote := errors.AsType[*remoteError](err); !errors.Is(err, fs.ErrNotExist) && (!remote || !strings.ContainsAny(pattern, wildcards)) {
		return nil, err
	}
	matches, err := expand(ctx, t, path.Clean(pattern))
	if errors.Is(err, path.ErrBadPattern) {
		err = fmt.Errorf("%s: %w", t.Show(pattern), err)
	}
	if err != nil {
		return nil, err
	}
	var found []Entry
	for name, c := range matches {
		if c.folder {
			continue
		}
		if c.version != nil {
			version = *c.version
		} else if version, err = t.Stat(ctx, name); absent(err) || errors.Is(err, errFolder) {
			continue
		} else if err != nil {
			return nil, err
		}
		found = append(found, Entry{name, version})
	}
	if len(found) == 0 {
		return nil, noMatch{t.Show(pattern), root}
	}
	slices.SortFunc(found, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// expand differs from fs.Glob in reporting a folder that it cannot read, rather than leaving its files out.
func expand(ctx context.Context, t tree, pattern string) (map[string]child, error) {
	if !strings.ContainsAny(pattern, wildcards) {
		return map[string]child{pattern: {}}, nil
	}
	if _, err := t.Stat(ctx, pattern); errors.Is(err, errFolder) {
		return map[string]child{pattern: {folder: true}}, nil
	}
	last := path.Base(pattern)
	if _, err := path.Match(last, ""); err != nil {
		return nil, err
	}
	dirs, err := expand(ctx, t, path.Dir(pattern))
	if err != nil {
		return nil, err
	}
	matches := map[string]child{}
	for dir, parent := range dirs {
		if parent.version != nil && !parent.folder {
			continue
		}
		children, err := t.children(ctx, dir, last[:strings.IndexAny(last+"*", wildcards)])
		if err != nil && !absent(err) {
			return nil, err
		}
		for _, c := range children {
			if ok, _ := path.Match(last, c.base); ok && (c.base[0] != '.' || last[0] == '.') {
				matches[path.Join(dir, c.base)] = c
			}
		}
	}
	return matches, nil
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
	if e.dir == "" || path.IsAbs(e.pattern) {
		return "no file matches " + e.pattern
	}
	return fmt.Sprintf("no file matches %s in %s", e.pattern, e.dir)
}

func (noMatch) Unwrap() error { return fs.ErrNotExist }
