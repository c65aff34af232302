package store

import (
	"encoding/binary"
	"fmt"
	"strings"
)

// Badger cuts a damaged log or MANIFEST short without a word, and goes on with
// the later files. So each commit writes a link with its number and deletes the
// one before, and link 0 stays. A lost commit leaves a link too many, or takes
// link 0. If only the last commits are lost, the store is whole but behind, and
// the node's log either has what is missing or says that it has not.

func linkKey(number uint64) []byte { return binary.BigEndian.AppendUint64([]byte{tagLink}, number) }

// nextLink returns the writes that chain one more commit. The caller holds db.writing.
func (db *DB) nextLink() [2]write {
	previous := write{key: linkKey(db.commits)}
	if db.commits == 0 {
		previous.value = []byte{tagLink}
	}
	return [2]write{previous, {linkKey(db.commits + 1), []byte{tagLink}}}
}

func (db *DB) checkChain(suspects []string) error {
	var links []uint64
	keys := db.iterate([]byte{tagLink})
	defer keys.close()
	for keys.Rewind(); keys.Valid(); keys.Next() {
		links = append(links, binary.BigEndian.Uint64(keys.Item().Key()[1:]))
	}
	switch {
	case db.version.Load() == 0:
	case len(links) == 2 && links[0] == 0:
		db.commits = links[1]
	default:
		return db.condemn(fmt.Errorf("earlier writes are missing while later ones are there, so one of these is lost or has changed: %s", strings.Join(suspects, ", ")))
	}
	return nil
}
