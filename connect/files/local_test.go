package files_test

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/gridnode/gridnode/connect/files"
)

func text(s string) func(io.Writer) error {
	return func(w io.Writer) error { _, err := io.WriteString(w, s); return err }
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T, store *files.Local, names ...string) {
	t.Helper()
	for _, name := range names {
		_, err := store.Create(t.Context(), name, "", text(name))
		must(t, err)
	}
}

func confined(t *testing.T, dir string) *files.Local {
	store, err := files.Confined(dir)
	must(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

func eachStore(t *testing.T, test func(t *testing.T, store *files.Local, dir string)) {
	t.Run("free", func(t *testing.T) { dir := t.TempDir(); test(t, files.Free(dir), dir) })
	t.Run("confined", func(t *testing.T) { dir := t.TempDir(); test(t, confined(t, dir), dir) })
}

func TestFind(t *testing.T) {
	eachStore(t, func(t *testing.T, store *files.Local, dir string) {
		write(t, store, "in/b.csv", "in/a.csv", "in/.upload.csv", "in/dir.csv/x", "in/r [1].csv", "old [2]/c.csv", "top")
		for pattern, want := range map[string][]string{
			"in/*.csv":                             {"in/a.csv", "in/b.csv", "in/r [1].csv"},
			"./*/?.csv":                            {"in/a.csv", "in/b.csv", "old [2]/c.csv"},
			"in/.*":                                {"in/.upload.csv"},
			"in/r [1].csv":                         {"in/r [1].csv"},
			"old [2]/*":                            {"old [2]/c.csv"},
			"in/" + files.Literal("r [1]") + ".c*": {"in/r [1].csv"},
			dir + "/in/a*":                         {dir + "/in/a.csv"},
		} {
			if got, err := store.Find(t.Context(), pattern); err != nil || !slices.EqualFunc(got, want, func(e files.Entry, name string) bool { return e.Name == name }) {
				t.Errorf("%s: got %v, %v; want %q", pattern, got, err, want)
			}
		}
		must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
		for pattern, want := range map[string]string{
			"in/*.json": "no file matches in/*.json in " + dir,
			"gone/*":    "no file matches gone/*",
			"in/z.csv":  "no file matches in/z.csv",
			"in":        "in is a folder",
			"pipe":      "pipe is a pipe",
			"in/[a":     "in/[a: syntax error in pattern",
		} {
			if _, err := store.Find(t.Context(), pattern); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s: got %v; want %q", pattern, err, want)
			}
		}
	})
}

func TestAppendReplacesWhatFollowsTheOffset(t *testing.T) {
	eachStore(t, func(t *testing.T, store *files.Local, dir string) {
		write(t, store, "a/b/file")
		length, err := store.Append(t.Context(), "a/b/file", 2, text("x"))
		must(t, err)
		if got, _ := os.ReadFile(filepath.Join(dir, "a/b/file")); string(got) != "a/x" || length != 3 {
			t.Errorf("got %q, length %d", got, length)
		}
		if _, err := store.Append(t.Context(), "a/b/file", 4, text("x")); !errors.Is(err, io.ErrUnexpectedEOF) {
			t.Errorf("past the end: %v", err)
		}
		if _, err := store.Append(t.Context(), "a/b/gone", 4, text("x")); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("into a file that is gone: %v", err)
		}
	})
}

func TestRenameKeepsAFilePrivate(t *testing.T) {
	eachStore(t, func(t *testing.T, store *files.Local, dir string) {
		write(t, store, "old", "new")
		must(t, os.Chmod(filepath.Join(dir, "old"), 0o600))
		must(t, store.Rename(t.Context(), "new", "old"))
		info, err := os.Stat(filepath.Join(dir, "old"))
		must(t, err)
		if info.Mode().Perm() != 0o600 {
			t.Errorf("mode %v", info.Mode())
		}
	})
}

func TestNoNameLeavesTheRoot(t *testing.T) {
	outer := t.TempDir()
	root := filepath.Join(outer, "root")
	write(t, files.Free(outer), "private", "root/own")
	must(t, os.Symlink(outer, filepath.Join(root, "absolute")))
	must(t, os.Symlink("..", filepath.Join(root, "relative")))
	store, ctx := confined(t, root), t.Context()
	for _, name := range []string{"../private", "a/../../private", outer + "/private", "absolute/private", "relative/private"} {
		_, open := store.Open(ctx, name)
		_, find := store.Find(ctx, name+"*")
		_, overwrite := store.Create(ctx, name, "", text("x"))
		for i, err := range []error{open, find, overwrite, store.Rename(ctx, "own", name), store.Remove(ctx, name)} {
			if err == nil {
				t.Errorf("%s: call %d was allowed", name, i)
			}
		}
	}
	if got, _ := os.ReadFile(filepath.Join(outer, "private")); string(got) != "private" {
		t.Errorf("the outer file holds %q", got)
	}
	if _, err := files.Free(root).Stat(ctx, "../private"); err != nil {
		t.Errorf("a free store: %v", err)
	}
}
