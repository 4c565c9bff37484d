package dataapi

import (
	"time"

	"github.com/tepuidb/tepui/storage/cell"
)

// The service's limits.
const (
	maxQualifierBytes = 16 << 10
	maxMutationBytes  = 200 << 20
	maxRowBytes       = 256 << 20
	maxMutations      = 100_000
	maxFilterBytes    = 20 << 10
	maxFilterDepth    = 20
	maxLabelBytes     = 15
	minTokenBytes     = 8
	tokenLifetime     = 15 * time.Minute
)

// maxTokenBytes is a limit of our own.
const maxTokenBytes = 4 << 10

func checkKey(key []byte) error {
	switch {
	case len(key) == 0:
		return invalid("Row keys must be non-empty")
	case len(key) > cell.MaxKeyBytes:
		return invalid("Row keys must be at most %d bytes, but found %d", cell.MaxKeyBytes, len(key))
	default:
		return nil
	}
}

func checkCount(count int) error {
	switch {
	case count == 0:
		return invalid("No mutations provided")
	case count > maxMutations:
		return invalid("Too many mutations: %d provided; limit %d", count, maxMutations)
	default:
		return nil
	}
}
