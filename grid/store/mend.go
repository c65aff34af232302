package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/pb"
	"github.com/dgraph-io/badger/v4/table"
	"google.golang.org/protobuf/proto"
)

// Badger's MANIFEST is a header and then change sets, each behind its length and CRC-32C.
const manifestHeader, changeHeader = 8, 8

// mend makes a folder fit for Badger to open, after a kill or a power cut, and
// verifies its tables. That nothing was lost is for checkChain to show. It
// returns the files to blame if something was.
func mend(dir string) (suspects []string, err error) {
	logs, err := removeLeftovers(dir)
	if err != nil {
		return nil, err
	}
	path := filepath.Join(dir, badger.ManifestFilename)
	manifest, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		// Badger would begin a new one, and delete every table.
		if len(logs) > 0 || hasTables(dir) {
			return nil, damaged("%s is missing", path)
		}
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	if len(manifest) < manifestHeader {
		return nil, damaged("%s is cut short", path)
	}

	levels, whole := replayManifest(manifest)
	var lost pb.ManifestChangeSet
	for id, level := range levels {
		name := table.NewFilename(id, dir)
		switch err := verifyTable(name); {
		case err == nil:
		case !errors.Is(err, os.ErrNotExist):
			return nil, damaged("%w", err)
		case level > 0 || len(logs) == 0:
			return nil, damaged("%s is missing, or %s has lost its end", name, path)
		default:
			// Badger lists a flushed table without syncing the folder. If a power cut
			// took its name, the log that it was made from is still there.
			lost.Changes = append(lost.Changes, &pb.ManifestChange{Id: id, Op: pb.ManifestChange_DELETE})
			suspects = append(suspects, name)
		}
	}
	if whole < len(manifest) || len(lost.Changes) > 0 {
		err = endManifest(path, whole, &lost)
	}
	return slices.Concat(suspects, logs, []string{path}), err
}

func hasTables(dir string) bool {
	files, _ := os.ReadDir(dir) // It has just been read.
	return slices.ContainsFunc(files, func(file os.DirEntry) bool { return filepath.Ext(file.Name()) == ".sst" })
}

// removeLeftovers deletes the files that hold nothing here, which Badger makes
// anew but cannot open if they are empty or torn. It returns the write-ahead logs.
func removeLeftovers(dir string) (logs []string, err error) {
	files, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		info, err := file.Info()
		if err != nil {
			return nil, err
		}
		name, path := file.Name(), filepath.Join(dir, file.Name())
		switch ext := filepath.Ext(name); {
		case ext == ".mem" && info.Size() > 0:
			logs = append(logs, path)
		case ext == ".mem", ext == ".vlog", name == "DISCARD", name == badger.KeyRegistryFileName:
			if err := os.Remove(path); err != nil {
				return nil, err
			}
		}
	}
	return logs, nil
}

// replayManifest returns the level of each table, as of the last whole change set, and where that ends.
func replayManifest(manifest []byte) (levels map[uint64]uint32, whole int) {
	levels = map[uint64]uint32{}
	for whole = manifestHeader; len(manifest)-whole > changeHeader; {
		size, sum := binary.BigEndian.Uint32(manifest[whole:]), binary.BigEndian.Uint32(manifest[whole+4:])
		rest := manifest[whole+changeHeader:]
		var set pb.ManifestChangeSet
		if int64(size) > int64(len(rest)) || crc32.Checksum(rest[:size], castagnoli) != sum || proto.Unmarshal(rest[:size], &set) != nil {
			break
		}
		for _, change := range set.Changes {
			if change.Op == pb.ManifestChange_CREATE {
				levels[change.Id] = change.Level
			} else {
				delete(levels, change.Id)
			}
		}
		whole += changeHeader + int(size)
	}
	return levels, whole
}

// endManifest replaces a torn end, which Badger refuses, with one more change set.
func endManifest(path string, at int, set *pb.ManifestChangeSet) error {
	encoded, err := proto.Marshal(set)
	if err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	header := binary.BigEndian.AppendUint32(nil, uint32(len(encoded)))
	header = binary.BigEndian.AppendUint32(header, crc32.Checksum(encoded, castagnoli))
	if err = file.Truncate(int64(at)); err == nil {
		_, err = file.Write(append(header, encoded...))
	}
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return fmt.Errorf("mend %s: %w", path, err)
	}
	return nil
}
