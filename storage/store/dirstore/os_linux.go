package dirstore

import (
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// Sync leaves out the file's times, which would cost a journal commit.
func (f osFile) Sync() error { return f.call("fdatasync", unix.Fdatasync) }

// WriteBack reports a failure of the device in place of a later Sync.
func (f osFile) WriteBack(offset, length int64) error {
	err := f.call("sync_file_range", func(fd int) error {
		return unix.SyncFileRange(fd, offset, length, unix.SYNC_FILE_RANGE_WRITE_AND_WAIT)
	})
	if refused(err) {
		return nil
	}
	return err
}

// refused reports that a sandbox or file system does not offer a call. Nothing
// was tried, so Sync still does the work and reports its failures.
func refused(err error) bool {
	return errors.Is(err, errors.ErrUnsupported) || errors.Is(err, unix.EINVAL) || errors.Is(err, unix.ESPIPE) || errors.Is(err, unix.EPERM)
}

func (f osFile) call(op string, do func(fd int) error) error {
	for {
		err := do(int(f.Fd()))
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: op, Path: f.Name(), Err: err}
		}
	}
}
