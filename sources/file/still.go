package file

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/gridnode/gridnode/connect/files"
)

// identity tells the version of a file that a feed began with from any other.
type identity struct {
	files.Version
	// Ends is a hash of the first and last bytes, for a copy that kept both the size and the time.
	Ends uint64 `json:"ends"`
}

func identify(file files.File) (identity, error) {
	const endBytes = 4 << 10
	version, err := file.Version()
	if err != nil {
		return identity{}, err
	}
	sum, buffer := xxhash.New(), make([]byte, endBytes)
	for _, offset := range []int64{0, max(version.Size-endBytes, 0)} {
		if _, err := io.CopyBuffer(sum, io.NewSectionReader(file, offset, endBytes), buffer); err != nil {
			return identity{}, err
		}
	}
	return identity{version, sum.Sum64()}, nil
}

// openStill opens a file once nobody has written to it for the minimum age. Having watched it be
// still counts too, since its time may come from a clock that is ahead of this one.
func (s *source) openStill(ctx context.Context, store files.Store, name string) (files.File, identity, error) {
	var last identity
	for began, watched := time.Now(), false; ; watched = true {
		file, err := store.Open(ctx, name)
		if err != nil {
			return nil, identity{}, err
		}
		now, err := identify(file)
		age := max(now.Age(), 0)
		if err == nil && (age >= s.minAge || watched && now == last) {
			return file, now, nil
		}
		file.Close()
		if err != nil {
			return nil, identity{}, err
		}
		if time.Since(began) >= s.patience {
			return nil, identity{}, fmt.Errorf("%s is still being written: in %s it was never still for %s (`min_age`)", name, s.patience, s.minAge)
		}
		last = now
		select {
		case <-ctx.Done():
			return nil, identity{}, ctx.Err()
		case <-time.After(s.minAge - age):
		}
	}
}
