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
	if err != nil || version.Tag != "" {
		return identity{Version: version}, err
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
func (r *reader) openStill(ctx context.Context, listed files.Entry) (files.File, identity, error) {
	var last identity
	for began, watched := time.Now(), false; ; watched = true {
		file, err := r.store.Open(ctx, listed.Name)
		if err != nil {
			return nil, identity{}, err
		}
		now, err := identify(file)
		age := max(now.Age(), 0)
		if r.place.Kind == files.KindSFTP {
			// A server's clock may be behind, and tells only whole seconds.
			if age = 0; now.Version == listed.Version {
				age = time.Since(r.listed)
			}
		}
		if err == nil && (now.Tag != "" || age >= r.minAge || watched && now == last) {
			return file, now, nil
		}
		file.Close()
		if err != nil {
			return nil, identity{}, err
		}
		if time.Since(began) >= r.patience {
			return nil, identity{}, fmt.Errorf("%s is still being written: in %s it was never still for %s (`min_age`)", r.store.Show(listed.Name), r.patience, r.minAge)
		}
		last = now
		select {
		case <-ctx.Done():
			return nil, identity{}, ctx.Err()
		case <-time.After(r.minAge - age):
		}
	}
}
