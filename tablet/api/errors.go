package api

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Kind sorts errors by what a caller does about them.
type Kind uint8

// The kinds of error.
const (
	// Unavailable is passing trouble. A write may or may not have applied.
	Unavailable Kind = iota + 1
	// NotServing means that the tablet is not, or not yet, on this server.
	// Nothing was applied, so the tablet client looks it up and tries again.
	NotServing
	NoTable
	NoFamily
	// FamilyType is a Merge on a plain family, or a plain write on an aggregate.
	FamilyType
	// Invalid is a request that can never succeed, such as a malformed sketch.
	Invalid
	// Precondition is a request that the present state refuses, such as an
	// increment of a cell that does not hold eight bytes.
	Precondition
	Exists
	// Exhausted is a full store or a limit reached.
	Exhausted
	// OutOfRange is a failure in evaluating a row program.
	OutOfRange
	// Damaged is stored data that fails its checks.
	Damaged
	// OverQuota is a write that would add to a table or family that is full.
	OverQuota
)

// Clients decide whether to retry from these codes, so they are part of the API.
var statusCodes = map[Kind]codes.Code{
	Unavailable:  codes.Unavailable,
	NotServing:   codes.Unavailable,
	NoTable:      codes.NotFound,
	NoFamily:     codes.NotFound,
	FamilyType:   codes.InvalidArgument,
	Invalid:      codes.InvalidArgument,
	Precondition: codes.FailedPrecondition,
	Exists:       codes.AlreadyExists,
	Exhausted:    codes.ResourceExhausted,
	OutOfRange:   codes.OutOfRange,
	Damaged:      codes.DataLoss,
	OverQuota:    codes.ResourceExhausted,
}

// Error is an error that keeps its kind on the way between processes.
type Error struct {
	Kind    Kind
	Message string
	// LargeRow is the key of the row, if the cause is that it is too large to read.
	LargeRow []byte
}

// ErrTableDeleted is for a table that went while it was in use.
var ErrTableDeleted = Errorf(NoTable, "the table has been deleted")

// Errorf makes an Error.
func Errorf(kind Kind, format string, args ...any) error {
	return &Error{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// KindOf is the kind of the Error that err wraps, or zero.
func KindOf(err error) Kind {
	if e, ok := errors.AsType[*Error](err); ok {
		return e.Kind
	}
	return 0
}

// LargeRowOf is the LargeRow of the Error that err wraps, or nil.
func LargeRowOf(err error) []byte {
	if e, ok := errors.AsType[*Error](err); ok && len(e.LargeRow) > 0 {
		return e.LargeRow
	}
	return nil
}

// Status is the one place that turns an error into what a gRPC client sees. A
// status passes through. An error of no known kind is trouble in the cluster,
// which a retry may get past.
func Status(err error) *status.Status {
	if code, ok := statusCodes[KindOf(err)]; ok {
		return status.New(code, err.Error())
	}
	if s, ok := status.FromError(err); ok {
		return s
	}
	if errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return status.FromContextError(err)
	}
	return status.New(codes.Unavailable, err.Error())
}
