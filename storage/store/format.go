package store

import (
	"fmt"
	"strconv"
	"strings"
)

// Every durable store holds a marker of this name that gives its layout's version.
const (
	FormatName = "FORMAT"
	// FormatMarker is the marker's content in this release.
	FormatMarker = formatPrefix + "1\n"

	formatPrefix = "tepui store "
)

// CheckFormat judges the content of the marker found at path.
func CheckFormat(path string, marker []byte) error {
	if string(marker) == FormatMarker {
		return nil
	}
	line, _, _ := strings.Cut(string(marker), "\n")
	number, ours := strings.CutPrefix(line, formatPrefix)
	if version, err := strconv.Atoi(number); ours && err == nil && version > 1 {
		return fmt.Errorf("%s: store version %d: %w", path, version, ErrFutureFormat)
	}
	return fmt.Errorf("%s: not a store's format marker: %w", path, ErrCorrupt)
}
