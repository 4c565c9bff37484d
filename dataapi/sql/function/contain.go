package function

import (
	"fmt"
	"path"
	"runtime"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Contain, when deferred, turns a panic into the failure of one query. It is for
// functions that only evaluate. A panic in a read or a send may leave locks
// and pools broken, and so must end the process.
func Contain(err *error) { Blame(recover(), err) }

// Apply evaluates one call of a scalar function, outside any execution.
func (c *Call) Apply(args ...Value) (_ Value, err error) {
	defer Contain(&err)
	return (&Site{Call: c}).Impl()(args)
}

// Blame takes what recover returned, and says where the panic began. It gives only
// the cause's type, since even the text of an index out of range may quote data.
func Blame(cause any, err *error) {
	if cause == nil {
		return
	}
	const ownFrames, maxPlaces = 3, 3
	callers := make([]uintptr, 64)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	var places []string
	for more := true; more && len(places) < maxPlaces; {
		var f runtime.Frame
		if f, more = frames.Next(); strings.Contains(f.Function, "/dataapi/sql") {
			places = append(places, fmt.Sprintf("%s/%s:%d", path.Base(path.Dir(f.File)), path.Base(f.File), f.Line))
		}
	}
	*err = status.Errorf(codes.Internal, "The query hit a bug in Tepui: a panic (%T) at %s", cause, strings.Join(places, ", called from "))
}
