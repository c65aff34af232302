// Package store keeps the keys of each partition in one Badger database, with
// large values in files beside it, and writes them behind. A partition's batch
// reaches the disk whole or not at all, together with its head, which says what
// the batch stands for. A store that finds damage serves and writes nothing more.
package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"

	"github.com/gridnode/gridnode/ha/disk"
)

// The first byte of every Badger key.
const (
	tagData    = 'd' // generation, then the partition's own key
	tagHead    = 'h' // partition; the value is its generation and its head
	tagLink    = 'i' // commit number; see nextLink
	tagJournal = 'j' // chunk number
	tagNudge   = 'n' // see compact
)

const (
	// shelveFrom is the size from which a value goes to the shelf. Pages of job
	// states are larger, so the tree grows by about three bytes a job.
	shelveFrom = 256
	// largestValue is well above what one command can hold.
	largestValue = 64 << 20
	// memTableSize is small because Badger's buffers for a flush are several times as large.
	memTableSize = 4 << 20
)

// DB is the database of one node.
type DB struct {
	dir    string
	badger *badger.DB
	shelf  *shelf
	disk   *disk.Guard

	// writing serializes commits, whose versions must reach the disk in order.
	writing sync.Mutex
	version atomic.Uint64
	commits uint64
	// shelvedBytes counts what was written since the last reclaim, and deletions
	// since the last compaction.
	shelvedBytes, deletions atomic.Int64
	// changed is set if a value may have died since the last thorough tidying.
	changed atomic.Bool
	// scrubbed is the table that Tidy checked last.
	scrubbed uint64

	// damage is the first that was found, and closes found.
	damage atomic.Pointer[error]
	found  chan struct{}

	mu sync.Mutex
	// live holds the generations in use; any other on disk is garbage.
	live       map[generation]bool
	hasGarbage bool
}

// Open opens the database in dir. The caller holds the data folder's lock.
func Open(dir string, guard *disk.Guard, logger *slog.Logger) (*DB, error) {
	if err := cmp.Or(os.MkdirAll(dir, 0o700), checkVerdict(dir)); err != nil {
		return nil, err
	}
	suspects, err := mend(dir)
	if err != nil {
		return nil, err
	}
	// In managed mode a read never waits for a commit's sync.
	opened, err := badger.OpenManaged(badger.DefaultOptions(dir).
		WithLogger(badgerLogger{logger}).
		WithSyncWrites(true).
		WithDetectConflicts(false).
		WithMetricsEnabled(false).
		WithMemTableSize(memTableSize).
		WithNumMemtables(2).
		WithNumCompactors(2).
		WithNumLevelZeroTables(3).
		WithCompression(options.None).
		WithBlockCacheSize(0).
		// The value log stays empty.
		WithValueThreshold(shelveFrom).
		WithValueLogFileSize(1 << 20).
		WithChecksumVerificationMode(options.OnBlockRead))
	if err != nil && len(suspects) > 0 {
		// Badger's errors do not tell a bad header from a fault of the system.
		return nil, fmt.Errorf("open the store: %w; unless the system is at fault, one of %s is damaged: %s", err, strings.Join(suspects, ", "), disk.Cure)
	}
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	shelf, err := openShelf(dir)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the store in %s: %w", dir, err), opened.Close())
	}
	db := &DB{dir: dir, found: make(chan struct{}), badger: opened, shelf: shelf, disk: guard, live: map[generation]bool{}, hasGarbage: true}
	db.version.Store(opened.MaxVersion())
	db.changed.Store(true)
	openStores.Store(db, nil)
	if err := db.checkChain(suspects); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	if err := db.finishJournal(); err != nil {
		return nil, errors.Join(fmt.Errorf("finish an interrupted write in %s: %w", dir, err), db.Close())
	}
	return db, nil
}

// Close closes the database. Writes that were never sealed and written are lost.
func (db *DB) Close() error {
	defer openStores.Delete(db)
	// Badger writes a table as it closes. With no room for that, it is left as a crash would leave it.
	if err := db.disk.Await(0); err != nil {
		return err
	}
	return errors.Join(db.badger.Close(), db.shelf.close())
}

// Stored is a partition found on disk.
type Stored struct {
	Space *Space
	Head  []byte
}

// Load returns the partitions on disk. It is called once, before Tidy.
func (db *DB) Load() (map[int]Stored, error) {
	stored := map[int]Stored{}
	keys := db.iterate([]byte{tagHead})
	defer keys.close()
	for keys.Rewind(); keys.Valid(); keys.Next() {
		value, err := keys.value()
		if err != nil {
			return nil, err
		}
		partition := int(binary.BigEndian.Uint16(keys.Item().Key()[1:]))
		stored[partition] = Stored{db.space(partition, generation(value[:generationSize])), value[generationSize:]}
	}
	return stored, db.Err()
}

func headKey(partition int) []byte {
	return binary.BigEndian.AppendUint16([]byte{tagHead}, uint16(partition))
}

// badgerLogger passes on Badger's faults and drops its chatter.
type badgerLogger struct{ logger *slog.Logger }

func (l badgerLogger) Errorf(format string, args ...any) {
	l.logger.Error("store: " + fmt.Sprintf(format, args...))
}

func (l badgerLogger) Warningf(format string, args ...any) {
	l.logger.Debug("store: " + fmt.Sprintf(format, args...))
}

func (badgerLogger) Infof(string, ...any)  {}
func (badgerLogger) Debugf(string, ...any) {}
