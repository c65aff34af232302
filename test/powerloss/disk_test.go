//go:build linux

package powerloss

import (
	"math/rand/v2"
	"path"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"

	"github.com/gridnode/gridnode/test/harness"
)

// anyFolder is the name that a folder has for the patterns below.
const anyFolder = "folder"

// supply powers some disks, so that a cut reaches several at one instant.
type supply struct {
	mu sync.Mutex
	// ignored matches the names whose syncs do nothing, to show that the tests notice.
	ignored string
	armed   *cut
}

// cut waits for a sync of a matching name, and falls just before or after that takes effect.
type cut struct {
	pattern string
	after   bool
	disks   []*disk
	done    chan struct{}
}

func (s *supply) arm(pattern string, after bool, disks []*disk) <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.armed = &cut{pattern, after, disks, make(chan struct{})}
	return s.armed.done
}

// disk is a medium mounted on a folder. Once it is off, every call fails.
type disk struct {
	*supply
	dir    string
	server *fuse.Server

	root *object
	off  bool
	// changes counts those of names and sizes.
	changes int
}

func (s *supply) newDisk(t harness.T) *disk {
	d := &disk{supply: s, dir: t.TempDir(), root: newObject(true)}
	d.mount(t)
	t.Cleanup(func() { _ = syscall.Unmount(d.dir, syscall.MNT_DETACH) })
	return d
}

func (d *disk) mount(t harness.T) {
	var err error
	forever := time.Hour // Nothing changes behind the kernel's back.
	d.server, err = fs.Mount(d.dir, &inode{disk: d, object: d.root}, &fs.Options{
		MountOptions: fuse.MountOptions{DirectMountStrict: true, DisableXAttrs: true}, EntryTimeout: &forever, AttrTimeout: &forever,
	})
	if err != nil {
		t.Fatalf("mount a FUSE file system, which takes access to /dev/fuse: %v", err)
	}
}

// restore turns the disk on again, once its users are dead. The new mount has nothing cached.
func (d *disk) restore(t harness.T, random *rand.Rand) {
	harness.Eventually(t, "the disk to be unmounted", d.server.Unmount)
	d.mu.Lock()
	upTo := 0
	if random != nil {
		// Most changes were synced long ago, so the point is picked among the last.
		upTo = d.changes - random.IntN(12)
	}
	d.root, d.off = d.root.survivor(random, upTo), false
	d.mu.Unlock()
	d.mount(t)
}

func (d *disk) use(call func() syscall.Errno) syscall.Errno {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.off {
		return syscall.EIO
	}
	return call()
}

// reshape changes names or a size. The caller holds the lock.
func (d *disk) reshape(o *object, apply func(*version)) {
	d.changes++
	o.change(change{d.changes, func(v *version, _ func() bool) { apply(v) }})
}

// sync is called with the lock held.
func (d *disk) sync(o *object, name string) syscall.Errno {
	c := d.armed
	falls := c != nil && matches(c.pattern, name) && slices.Contains(c.disks, d)
	if !matches(d.ignored, name) && (!falls || c.after) {
		o.sync()
	}
	if !falls {
		return 0
	}
	for _, other := range c.disks {
		other.off = true
	}
	d.armed = nil
	close(c.done)
	return syscall.EIO
}

func matches(pattern, name string) bool {
	matched, _ := path.Match(pattern, name)
	return matched && name != ""
}

// files returns those at the top of the disk. A process must not use a mount that it serves itself.
func (d *disk) files() map[string][]byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	files := map[string][]byte{}
	for name, o := range d.root.now.names {
		files[name] = o.now.read(make([]byte, o.now.size), 0)
	}
	return files
}
