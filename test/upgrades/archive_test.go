//go:build linux

package upgrades

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/gridnode/gridnode/test/harness"
)

// eachFile visits the files below a folder, in order.
func eachFile(t *testing.T, dir string, visit func(name string, data []byte)) {
	t.Helper()
	harness.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(filepath.Join(dir, name))
		visit(name, data)
		return err
	}))
}

func digests(t *testing.T, dir string) map[string][sha256.Size]byte {
	t.Helper()
	sums := map[string][sha256.Size]byte{}
	eachFile(t, dir, func(name string, data []byte) { sums[name] = sha256.Sum256(data) })
	return sums
}

// pack keeps names and bytes, and nothing of the machine.
func pack(t *testing.T, dir, path string) {
	t.Helper()
	var packed bytes.Buffer
	compressor, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	harness.Must(t, err)
	archive := tar.NewWriter(compressor)
	eachFile(t, dir, func(name string, data []byte) {
		if bytes.Contains(data, []byte(t.Name())) {
			t.Fatalf("%s holds the path of a temporary folder", name)
		}
		harness.Must(t, archive.WriteHeader(&tar.Header{Name: name, Size: int64(len(data)), Mode: 0o600}))
		_, err := archive.Write(data)
		harness.Must(t, err)
	})
	harness.Must(t, errors.Join(archive.Close(), compressor.Close()))
	harness.Must(t, os.WriteFile(path, packed.Bytes(), 0o644))
}

func unpack(t *testing.T, path string) (dir string) {
	t.Helper()
	packed, err := os.ReadFile(path)
	harness.Must(t, err)
	decompressor, err := zstd.NewReader(bytes.NewReader(packed))
	harness.Must(t, err)
	defer decompressor.Close()
	dir = t.TempDir()
	for archive := tar.NewReader(decompressor); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return dir
		}
		harness.Must(t, err)
		data, err := io.ReadAll(archive)
		target := filepath.Join(dir, header.Name)
		harness.Must(t, errors.Join(err, os.MkdirAll(filepath.Dir(target), 0o700), os.WriteFile(target, data, 0o600)))
	}
}
