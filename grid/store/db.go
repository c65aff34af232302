// Package store keeps the keys of each partition in one Badger database and
// writes them behind. A partition's batch reaches the disk whole or not at all,
// together with its head, which says what the batch stands for.
package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// The first byte of every Badger key.
const (
	tagData       = 'd' // generation, then the partition's own key
	tagHead       = 'h' // partition; the value is its generation and its head
	tagJournal    = 'j' // chunk number
	tagNudge      = 'n' // see compact
	tagReclaiming = 'r' // see reclaimingKey
)

const (
	// valueThreshold keeps pages of job states, which are rewritten, in the tree,
	// and sends packs and blocks to the value log, which compaction never copies.
	valueThreshold = 3 << 10
	// valueLogFileSize is also the largest value, and the unit of reclaimed space.
	valueLogFileSize = 64 << 20
	// valueLogEntries ends a file of small values early, since the file being
	// written is never collected. Fewer would make too many files to keep mapped.
	valueLogEntries = 1024
	// memTableSize is small because Badger's buffers for a flush are several times as large.
	memTableSize = 8 << 20
)

// DB is the database of one node.
type DB struct {
	badger *badger.DB

	// writing serializes commits, whose versions must reach the disk in order.
	writing sync.Mutex
	version atomic.Uint64
	// keepsVersions, which writing guards, is set during a reclaim.
	keepsVersions bool
	// reclaimCutShort is set from Open until Tidy has ended that reclaim.
	reclaimCutShort bool
	// loggedBytes and deletions count what was written since the last reclaim.
	loggedBytes, deletions atomic.Int64

	mu sync.Mutex
	// live holds the generations in use; any other on disk is garbage.
	live       map[generation]bool
	hasGarbage bool
}

// Open opens the database in dir. The caller holds the data folder's lock.
func Open(dir string, logger *slog.Logger) (*DB, error) {
	if err := removeEmptyLogs(dir); err != nil {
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
		WithValueThreshold(valueThreshold).
		WithValueLogFileSize(valueLogFileSize).
		WithValueLogMaxEntries(valueLogEntries).
		WithVerifyValueChecksum(true).
		WithChecksumVerificationMode(options.OnBlockRead))
	if err != nil {
		return nil, fmt.Errorf("open the store in %s: %w", dir, err)
	}
	db := &DB{badger: opened, live: map[generation]bool{}, hasGarbage: true}
	db.version.Store(opened.MaxVersion())
	reclaiming, err := db.get(reclaimingKey)
	db.keepsVersions, db.reclaimCutShort = reclaiming != nil, reclaiming != nil
	if err == nil {
		err = db.finishJournal()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("finish an interrupted write in %s: %w", dir, err), opened.Close())
	}
	return db, nil
}

// removeEmptyLogs clears what a kill can leave behind, and Badger cannot open.
func removeEmptyLogs(dir string) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	files, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, file := range files {
		if ext := filepath.Ext(file.Name()); ext != ".mem" && ext != ".vlog" {
			continue
		}
		info, err := file.Info()
		if err == nil && info.Size() == 0 {
			err = os.Remove(filepath.Join(dir, file.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Close closes the database. Writes that were never sealed and written are lost.
func (db *DB) Close() error { return db.badger.Close() }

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
		value, err := valueOf(keys.Item())
		if err != nil {
			return nil, err
		}
		partition := int(binary.BigEndian.Uint16(keys.Item().Key()[1:]))
		stored[partition] = Stored{db.space(partition, generation(value[:generationSize])), value[generationSize:]}
	}
	return stored, nil
}

func headKey(partition int) []byte {
	return binary.BigEndian.AppendUint16([]byte{tagHead}, uint16(partition))
}

func (db *DB) get(key []byte) ([]byte, error) {
	value, err := db.getOnce(key)
	if errors.Is(err, errUnreadable) {
		// The value log's collector may have moved the value between the two steps of a read.
		return db.getOnce(key)
	}
	return value, err
}

func (db *DB) getOnce(key []byte) ([]byte, error) {
	txn := db.badger.NewTransactionAt(math.MaxUint64, false)
	defer txn.Discard()
	item, err := txn.Get(key)
	if errors.Is(err, badger.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read key %q: %w", key, err)
	}
	return valueOf(item)
}

var errUnreadable = errors.New("the value log is damaged")

// valueOf relies on no empty value being stored: Badger reports a failed read as one.
func valueOf(item *badger.Item) ([]byte, error) {
	value, err := item.ValueCopy(nil)
	if err == nil && len(value) == 0 {
		err = errUnreadable
	}
	if err != nil {
		return nil, fmt.Errorf("read key %q: %w", item.Key(), err)
	}
	return value, nil
}

// iterator sees the database as it was when it was made.
type iterator struct {
	*badger.Iterator
	txn *badger.Txn
}

func (db *DB) iterate(prefix []byte) iterator {
	txn := db.badger.NewTransactionAt(db.version.Load(), false)
	return iterator{txn.NewIterator(badger.IteratorOptions{Prefix: prefix}), txn}
}

func (it iterator) close() {
	it.Close()
	it.txn.Discard()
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
