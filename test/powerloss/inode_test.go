//go:build linux

package powerloss

import (
	"bytes"
	"context"
	"path"
	"syscall"

	"github.com/hanwen/go-fuse/v2/fs"
	"github.com/hanwen/go-fuse/v2/fuse"
)

// inode answers the kernel's calls for one object. Both fdatasync and msync arrive as Fsync.
type inode struct {
	fs.Inode
	disk   *disk
	object *object
}

func modeOf(o *object) uint32 {
	if o.isFolder() {
		return syscall.S_IFDIR
	}
	return syscall.S_IFREG
}

func describe(o *object, attr *fuse.Attr) {
	attr.Mode, attr.Size, attr.Nlink = modeOf(o)|0o700, uint64(o.now.size), 1
	attr.SetTimes(nil, &o.modified, &o.modified)
}

func (n *inode) child(ctx context.Context, name string, out *fuse.EntryOut) *fs.Inode {
	o := n.object.now.names[name]
	describe(o, &out.Attr)
	if known := n.GetChild(name); known != nil && known.Operations().(*inode).object == o {
		return known
	}
	return n.NewInode(ctx, &inode{disk: n.disk, object: o}, fs.StableAttr{Mode: modeOf(o)})
}

func (n *inode) Lookup(ctx context.Context, name string, out *fuse.EntryOut) (child *fs.Inode, errno syscall.Errno) {
	errno = n.disk.use(func() syscall.Errno {
		if n.object.now.names[name] == nil {
			return syscall.ENOENT
		}
		child = n.child(ctx, name, out)
		return 0
	})
	return child, errno
}

// do is disk.use for a call that cannot fail.
func (n *inode) do(call func()) syscall.Errno {
	return n.disk.use(func() syscall.Errno { call(); return 0 })
}

func (n *inode) add(ctx context.Context, name string, o *object, out *fuse.EntryOut) (child *fs.Inode, errno syscall.Errno) {
	errno = n.do(func() {
		n.disk.reshape(n.object, func(v *version) { v.names[name] = o })
		child = n.child(ctx, name, out)
	})
	return child, errno
}

func (n *inode) Mkdir(ctx context.Context, name string, _ uint32, out *fuse.EntryOut) (*fs.Inode, syscall.Errno) {
	return n.add(ctx, name, newObject(true), out)
}

func (n *inode) Create(ctx context.Context, name string, _, _ uint32, out *fuse.EntryOut) (*fs.Inode, fs.FileHandle, uint32, syscall.Errno) {
	child, errno := n.add(ctx, name, newObject(false), out)
	return child, nil, 0, errno
}

func (n *inode) Unlink(_ context.Context, name string) syscall.Errno {
	return n.do(func() { n.disk.reshape(n.object, func(v *version) { delete(v.names, name) }) })
}

func (n *inode) Rmdir(ctx context.Context, name string) syscall.Errno { return n.Unlink(ctx, name) }

func (n *inode) Rename(_ context.Context, from string, folder fs.InodeEmbedder, to string, _ uint32) syscall.Errno {
	if folder.(*inode).object != n.object {
		return syscall.EXDEV
	}
	return n.do(func() {
		moved := n.object.now.names[from]
		n.disk.reshape(n.object, func(v *version) {
			delete(v.names, from)
			v.names[to] = moved
		})
	})
}

func (n *inode) Readdir(context.Context) (fs.DirStream, syscall.Errno) {
	var entries []fuse.DirEntry
	errno := n.do(func() {
		for name, o := range n.object.now.names {
			entries = append(entries, fuse.DirEntry{Name: name, Mode: modeOf(o)})
		}
	})
	return fs.NewListDirStream(entries), errno
}

func (n *inode) Getattr(_ context.Context, _ fs.FileHandle, out *fuse.AttrOut) syscall.Errno {
	return n.do(func() { describe(n.object, &out.Attr) })
}

func (n *inode) Setattr(_ context.Context, _ fs.FileHandle, in *fuse.SetAttrIn, out *fuse.AttrOut) syscall.Errno {
	return n.do(func() {
		if size, set := in.GetSize(); set {
			n.disk.reshape(n.object, func(v *version) { v.resize(int64(size)) })
		}
		describe(n.object, &out.Attr)
	})
}

func (n *inode) Allocate(_ context.Context, _ fs.FileHandle, at, size uint64, _ uint32) syscall.Errno {
	return n.do(func() { n.disk.reshape(n.object, func(v *version) { v.resize(max(v.size, int64(at+size))) }) })
}

func (*inode) Open(context.Context, uint32) (fs.FileHandle, uint32, syscall.Errno) { return nil, 0, 0 }

func (n *inode) Read(_ context.Context, _ fs.FileHandle, into []byte, at int64) (fuse.ReadResult, syscall.Errno) {
	errno := n.do(func() { into = n.object.now.read(into, at) })
	return fuse.ReadResultData(into), errno
}

func (n *inode) Write(_ context.Context, _ fs.FileHandle, data []byte, at int64) (uint32, syscall.Errno) {
	data = bytes.Clone(data)
	return uint32(len(data)), n.do(func() {
		n.object.change(change{apply: func(v *version, reaches func() bool) { v.write(data, at, reaches) }})
	})
}

func (n *inode) Fsync(context.Context, fs.FileHandle, uint32) syscall.Errno {
	name := anyFolder
	if !n.IsDir() {
		name = path.Base(n.Path(nil))
	}
	return n.disk.use(func() syscall.Errno { return n.disk.sync(n.object, name) })
}

func (*inode) Statfs(_ context.Context, out *fuse.StatfsOut) syscall.Errno {
	const blocks = 1 << 24
	*out = fuse.StatfsOut{Blocks: blocks, Bfree: blocks, Bavail: blocks, Bsize: 4096, Frsize: 4096, NameLen: 255}
	return 0
}
