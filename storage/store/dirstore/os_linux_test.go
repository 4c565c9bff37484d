package dirstore

import (
	"errors"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

func TestOnlyARefusalToWriteBackIsIgnored(t *testing.T) {
	// A pipe stands in for a file system that lacks the call.
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	if err := (osFile{w}).WriteBack(0, trickleBytes); err != nil {
		t.Errorf("a file that cannot be written back early: %v", err)
	}
	if err := errors.Join(r.Close(), w.Close()); err != nil {
		t.Fatal(err)
	}
	for errno, want := range map[unix.Errno]bool{
		unix.ENOSYS: true, unix.EOPNOTSUPP: true, unix.EINVAL: true, unix.EPERM: true,
		unix.EIO: false, unix.ENOSPC: false, unix.EDQUOT: false,
	} {
		if refused(errno) != want {
			t.Errorf("%v is a refusal: %t", errno, !want)
		}
	}
}
