package store

import (
	"fmt"
	"regexp"
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9.-]*$`)

// CheckName refuses a name that not every store could hold.
func CheckName(name string) error {
	if len(name) > 200 || !validName.MatchString(name) {
		return fmt.Errorf("bad name %q: want a letter or digit, then up to 199 letters, digits, '-' and '.'", name)
	}
	return nil
}

// CheckRead refuses a read that does not lie within a file of the given size.
// Offsets come from stored indexes, so such a read means damage.
func CheckRead(file string, size, offset int64, length int) error {
	if offset < 0 || length < 0 || offset > size-int64(length) {
		return fmt.Errorf("%s: read of %d bytes at offset %d in a file of %d: %w", file, length, offset, size, ErrCorrupt)
	}
	return nil
}

// CheckPart refuses to replay positions that a sealed log does not hold.
func CheckPart(log string, held, part Extent) error {
	if !part.Empty() && (part.First < held.First || part.End > held.End) {
		return fmt.Errorf("log %s: positions [%d, %d) are wanted, but it holds [%d, %d): %w",
			log, part.First, part.End, held.First, held.End, ErrCorrupt)
	}
	return nil
}
