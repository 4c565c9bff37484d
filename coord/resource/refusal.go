package resource

import (
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Refused is the answer to a request that the present state forbids.
func Refused(format string, args ...any) error {
	return status.Errorf(codes.FailedPrecondition, format, args...)
}

// Exists is the answer for a name that is taken.
func Exists(name string) error { return status.Error(codes.AlreadyExists, "Already exists: "+name) }

// CheckRoom refuses one more of something that has reached its limit.
func CheckRoom(have, limit int, what, where string) error {
	if have >= limit {
		return status.Errorf(codes.ResourceExhausted, "%s has reached its limit of %d %s.", where, limit, what)
	}
	return nil
}

// Protected is the answer to a deletion that a resource's owner has forbidden.
func Protected(what, name string) error {
	return Refused("Unable to delete %s %s because its deletion protection field is set to true.", what, name)
}

// NotFound is the service's answer for a missing resource.
func NotFound(name string) error { return status.Error(codes.NotFound, "Not found: "+name) }

// FailedToRead is its answer for a missing instance or materialized view, and
// for deleting a missing table.
func FailedToRead(name string) error { return status.Error(codes.NotFound, "Failed to read: "+name) }
