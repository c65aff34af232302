package disk

import (
	"errors"
	"os"
	"syscall"
)

func allocate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	for err = syscall.EINTR; errors.Is(err, syscall.EINTR); {
		err = syscall.Fallocate(int(file.Fd()), 0, 0, size)
	}
	return errors.Join(err, file.Close())
}
