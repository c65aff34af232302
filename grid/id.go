package grid

import (
	"fmt"
	"strconv"
	"strings"
)

// maxPartitions is the most that a cluster can be founded with.
const maxPartitions = 1024

// ID names a job by its partition and its place among that partition's jobs.
type ID struct {
	Partition int
	// Seq starts at 1.
	Seq uint64
}

// String gives the form that users see, such as "j17-2041".
func (id ID) String() string {
	var buf [32]byte
	text := strconv.AppendInt(append(buf[:0], 'j'), int64(id.Partition), 10)
	return string(strconv.AppendUint(append(text, '-'), id.Seq, 10))
}

// ParseID is the inverse of String. Its error wraps ErrNotFound.
func ParseID(text string) (ID, error) {
	left, right, _ := strings.Cut(strings.TrimPrefix(text, "j"), "-")
	// A number that does not parse fails the comparison below.
	partition, _ := strconv.ParseUint(left, 10, 16)
	seq, _ := strconv.ParseUint(right, 10, 63)
	id := ID{int(partition), seq}
	if id.String() != text || id.Partition >= maxPartitions || seq == 0 {
		return ID{}, fmt.Errorf("%w: %.64q is not a job id", ErrNotFound, text)
	}
	return id, nil
}
