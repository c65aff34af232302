package sim

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/gridnode/gridnode/ha/raftlog"
)

// disk is the log's folder. It knows which names and bytes a power loss would keep.
type disk struct{ names, synced map[string]*file }

// file leaves out the zeros at its end.
type file struct {
	data     []byte
	unsynced []overwrite
}

// overwrite is how to undo a write.
type overwrite struct {
	at  int
	old []byte
}

func newDisk() *disk { return &disk{names: map[string]*file{}} }

// losePower undoes each unsynced write, or its end, or its start, or none of it.
func (d *disk) losePower(r *rand.Rand) {
	if r.IntN(4) > 0 {
		d.names = map[string]*file{}
		maps.Copy(d.names, d.synced)
	}
	d.synced = maps.Clone(d.names)
	for _, f := range d.names {
		for _, o := range slices.Backward(f.unsynced) {
			switch tear := r.IntN(len(o.old)); r.IntN(6) {
			case 0:
			case 1:
				copy(f.data[o.at:], o.old[:tear])
			case 2:
				copy(f.data[o.at+tear:], o.old[tear:])
			default:
				copy(f.data[o.at:], o.old)
			}
		}
		f.unsynced = nil
	}
}

// mount is a disk as one process sees it: nothing gets through after its crash.
type mount struct {
	p    *process
	disk *disk
}

func (m *mount) use(use func()) error {
	m.p.w.mu.Lock()
	defer m.p.w.mu.Unlock()
	if m.p.ctx.Err() != nil {
		return errDown
	}
	use()
	return nil
}

// sync takes time, so that a crash can fall between a write and its being safe.
func (m *mount) sync(done func()) error {
	w := m.p.w
	var takes time.Duration
	w.with(func() {
		if takes = between(w.noise, w.syncTime/4, w.syncTime); m.p.host.slow > 0 {
			takes = between(w.noise, 50*time.Millisecond, slowestSync)
		}
	})
	m.p.pass(duringSync)
	if err := m.p.spend(m.p.ctx, takes); err != nil {
		return err
	}
	return m.use(done)
}

func (m *mount) List(string) (names []string, err error) {
	err = m.use(func() { names = slices.Sorted(maps.Keys(m.disk.names)) })
	return names, err
}

func (m *mount) ReadFile(path string) (data []byte, err error) {
	err = m.use(func() { data = bytes.Clone(m.disk.names[filepath.Base(path)].data) })
	return data, err
}

func (m *mount) Open(path string) (raftlog.File, error) {
	opened, name := &handle{mount: m}, filepath.Base(path)
	err := m.use(func() {
		if m.disk.names[name] == nil {
			m.disk.names[name] = &file{}
		}
		opened.file = m.disk.names[name]
	})
	return opened, err
}

func (m *mount) Rename(from, to string) error {
	return m.use(func() {
		m.disk.names[filepath.Base(to)] = m.disk.names[filepath.Base(from)]
		delete(m.disk.names, filepath.Base(from))
	})
}

func (m *mount) Remove(path string) error {
	return m.use(func() { delete(m.disk.names, filepath.Base(path)) })
}

func (m *mount) SyncDir(string) error {
	return m.sync(func() { m.disk.synced = maps.Clone(m.disk.names) })
}

type handle struct {
	mount *mount
	file  *file
}

func (h *handle) ReadAt(into []byte, at int64) (n int, err error) {
	err = h.mount.use(func() { n = copy(into, h.file.data[min(int(at), len(h.file.data)):]) })
	if err == nil && n < len(into) {
		err = io.EOF
	}
	return n, err
}

func (h *handle) WriteAt(data []byte, offset int64) (int, error) {
	return len(data), h.mount.use(func() {
		f, at := h.file, int(offset)
		if len(data) == 0 || at >= len(f.data) && bytes.Count(data, []byte{0}) == len(data) {
			return
		}
		f.data = append(f.data, make([]byte, max(at+len(data)-len(f.data), 0))...)
		f.unsynced = append(f.unsynced, overwrite{at, bytes.Clone(f.data[at : at+len(data)])})
		copy(f.data[at:], data)
	})
}

func (h *handle) SyncData() error    { return h.mount.sync(func() { h.file.unsynced = nil }) }
func (*handle) Allocate(int64) error { return nil }
func (*handle) Close() error         { return nil }

// copyFolder takes the manifest and the store as they are, without what closing them would write.
func copyFolder(from, to string) error {
	if _, err := os.Stat(from); errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return fs.WalkDir(os.DirFS(from), ".", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(filepath.Join(to, path), 0o700)
		}
		return copySparse(filepath.Join(from, path), filepath.Join(to, path))
	})
}

// copySparse skips the holes, which are nearly all of the store's mapped files.
func copySparse(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.Create(to)
	if err != nil {
		return err
	}
	defer target.Close()
	for end := int64(0); ; {
		start, err := source.Seek(end, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) {
			size, err := source.Seek(0, io.SeekEnd)
			return errors.Join(err, target.Truncate(size))
		}
		if err == nil {
			end, err = source.Seek(start, unix.SEEK_HOLE)
		}
		if err == nil {
			_, err = io.Copy(io.NewOffsetWriter(target, start), io.NewSectionReader(source, start, end-start))
		}
		if err != nil {
			return err
		}
	}
}
