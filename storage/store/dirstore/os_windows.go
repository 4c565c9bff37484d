package dirstore

import (
	"errors"
	"syscall"

	"golang.org/x/sys/windows"
)

// SyncDir does nothing: Windows has no such call, and NTFS journals its entries.
func (osFS) SyncDir(string) error { return nil }

func isFull(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, windows.ERROR_DISK_FULL) ||
		errors.Is(err, windows.ERROR_HANDLE_DISK_FULL) || errors.Is(err, windows.ERROR_DISK_QUOTA_EXCEEDED)
}
