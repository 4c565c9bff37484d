package function

import (
	"regexp"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/sql/value"
)

func TestAPanicGivesItsPlaceAndNoData(t *testing.T) {
	call := &Call{definition: &definition{impl: func(a []Value) (Value, error) { return a[a[0].Int()], nil }}}
	_, err := call.Apply(value.Int(987654321))
	want := regexp.MustCompile(`^The query hit a bug in Tepui: a panic \(runtime.boundsError\) ` +
		`at function/contain_test.go:\d+, called from function/contain.go:\d+, called from function/contain_test.go:\d+$`)
	if s := status.Convert(err); s.Code() != codes.Internal || !want.MatchString(s.Message()) {
		t.Errorf("got %v", err)
	}
}
