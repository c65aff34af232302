package ha

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"

	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/gridnode/gridnode/ha/disk"

	"github.com/gridnode/gridnode/ha/raftlog"
)

// formatVersion covers the whole data folder. A node reads every format up to its own.
// It is text so that the linker can set it, for the tests of upgrades.
var formatVersion = "1"

const logFolder = "log"

// ErrInUse means that another process holds the data folder.
var ErrInUse = errors.New("data folder in use")

var nodeBucket, formatKey, stateKey, sumKey = []byte("node"), []byte("format"), []byte("state"), []byte("sum")

// checksum is the same in every format, so that a newer one is never taken for damage. bbolt has none for its data.
func checksum(format, state []byte) []byte {
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.ChecksumIEEE(format), crc32.IEEETable, state))
}

// saved is what a node remembers between runs, apart from its replicas.
type saved struct {
	ID         NodeID `json:"id"`
	Boot       uint64 `json:"boot"`
	Cluster    string `json:"cluster,omitempty"`
	Partitions int    `json:"partitions,omitempty"`
	// Peer is the node's own address when it last started.
	Peer string `json:"peer,omitempty"`
	// Epochs holds, for each partition, the recovery that last rebuilt it.
	Epochs []uint32     `json:"epochs,omitempty"`
	Peers  []peerRecord `json:"peers,omitempty"`
	// Boots lists the latest starts from this folder, and Met the latest boot of each peer that it has worked with.
	Boots []uint64          `json:"boots,omitempty"`
	Met   map[NodeID]uint64 `json:"met,omitempty"`
}

// manifest is the file manifest.db. Its lock is the data folder's lock.
type manifest struct {
	db   *bbolt.DB
	disk *disk.Guard

	mu    sync.Mutex
	state saved
}

func openManifest(dir string, guard *disk.Guard) (*manifest, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	path := filepath.Join(dir, "manifest.db")
	var db *bbolt.DB
	err := trusting(func() (err error) {
		db, err = bbolt.Open(path, 0o600, &bbolt.Options{Timeout: 200 * time.Millisecond})
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%w: another gridnode has %s open", ErrInUse, dir)
	}
	if _, ofSystem := errors.AsType[syscall.Errno](err); err != nil && !ofSystem && !errors.Is(err, errManifestDamaged) {
		err = fmt.Errorf("%w: %w", errManifestDamaged, err)
	}
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", path, err)
	}
	m := &manifest{db: db, disk: guard}
	err = trusting(func() error { return db.View(m.load) })
	fresh := m.state.ID == ""
	if _, statErr := os.Stat(filepath.Join(dir, logFolder)); err == nil && fresh && statErr == nil {
		err = fmt.Errorf("%w: it is missing or empty, but the folder has a log", errManifestDamaged)
	}
	if err == nil && fresh {
		err = raftlog.SyncDir(dir)
	}
	if err == nil {
		err = m.update(func(s *saved) {
			if s.ID == "" {
				s.ID = NodeID(randomID())
			}
			// The clock keeps boots growing even if the folder is put back from a copy.
			s.Boot = max(s.Boot+1, uint64(time.Now().UnixMilli()))
			s.Boots = append(s.Boots[max(len(s.Boots)-keptBoots+1, 0):], s.Boot)
			maps.DeleteFunc(s.Met, func(id NodeID, _ uint64) bool {
				return !slices.ContainsFunc(s.Peers, func(peer peerRecord) bool { return NodeID(peer.ID) == id })
			})
		})
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open %s: %w", path, err), db.Close())
	}
	return m, nil
}

func (m *manifest) load(tx *bbolt.Tx) error {
	bucket := tx.Bucket(nodeBucket)
	if bucket == nil {
		return nil
	}
	format, state := bucket.Get(formatKey), bucket.Get(stateKey)
	if !bytes.Equal(bucket.Get(sumKey), checksum(format, state)) {
		return fmt.Errorf("%w: it has a wrong checksum", errManifestDamaged)
	}
	own, _ := strconv.Atoi(formatVersion)
	if number, err := strconv.Atoi(string(format)); err != nil || number > own {
		return fmt.Errorf("the data folder has format %s, and this gridnode reads up to format %s: run the newer gridnode that wrote it", format, formatVersion)
	}
	return json.Unmarshal(state, &m.state)
}

func (m *manifest) read() saved {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.state
}

// update changes the state durably. change must replace slices, not write into them.
func (m *manifest) update(change func(*saved)) error {
	m.mu.Lock()
	change(&m.state)
	m.mu.Unlock()
	return m.disk.Write(0, m.save)
}

// save commits twice, because bbolt answers damage to its newest commit by using the one before.
func (m *manifest) save() error {
	return trusting(func() error { return cmp.Or(m.db.Update(m.put), m.db.Update(m.put)) })
}

func (m *manifest) put(tx *bbolt.Tx) error {
	m.mu.Lock()
	state, err := json.Marshal(m.state)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	bucket, err := tx.CreateBucketIfNotExists(nodeBucket)
	if err != nil {
		return err
	}
	format := []byte(formatVersion)
	return errors.Join(bucket.Put(formatKey, format), bucket.Put(stateKey, state), bucket.Put(sumKey, checksum(format, state)))
}

// enrol records the cluster, after making sure that the folder itself would outlive a power cut.
func (m *manifest) enrol(cluster string, partitions int) error {
	dir, err := filepath.Abs(filepath.Dir(m.db.Path()))
	if err == nil {
		err = raftlog.SyncDir(dir)
	}
	if err != nil {
		return err
	}
	// The parent may be closed to this user, who then did not create the folder either.
	if err := raftlog.SyncDir(filepath.Dir(dir)); err != nil && !errors.Is(err, os.ErrPermission) {
		return err
	}
	return m.update(func(s *saved) { s.Cluster, s.Partitions = cluster, partitions })
}

func (m *manifest) close() error { return m.db.Close() }

func randomID() string {
	var id [8]byte
	rand.Read(id[:])
	return hex.EncodeToString(id[:])
}
