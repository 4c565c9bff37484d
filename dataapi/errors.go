package dataapi

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/tablet/api"
)

// statusError is what the client sees of an error.
func statusError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, wire.ErrMalformed):
		return status.Error(codes.InvalidArgument, "The request is not a well-formed protocol buffer of the RPC's request type")
	default:
		return api.Status(err).Err()
	}
}

func invalid(format string, args ...any) error { return api.Errorf(api.Invalid, format, args...) }

// inField and inElement say where in a request a fault lies, as the service does.
func inField(name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("Error in field '%s' : %w", name, err) //nolint:staticcheck // the service's wording
}

func inElement(list string, index int, err error) error {
	return inField(list, fmt.Errorf("Error in element #%d : %w", index, err)) //nolint:staticcheck // the service's wording
}

// checkFamilyName is for a name that the table lacks.
func checkFamilyName(name string) error {
	if err := resource.FamilyName.CheckID(name); err != nil {
		return invalid("%s", status.Convert(err).Message())
	}
	return nil
}

// The faults that only the schema reveals.
var (
	errNoFamily   = api.Errorf(api.NoFamily, "Requested column family not found.")
	errFamilyType = api.Errorf(api.FamilyType, "Column family type mismatch")
)

// printable escapes a key, and keeps a message about it within a gRPC trailer.
func printable(key []byte) string {
	const limit = 256
	var text strings.Builder
	for _, b := range key[:min(len(key), limit)] {
		if b < ' ' || b > '~' {
			fmt.Fprintf(&text, `\%03o`, b)
		} else {
			text.WriteByte(b)
		}
	}
	if len(key) > limit {
		text.WriteString("...")
	}
	return text.String()
}

// writeError words the refusal of a write to a row.
func (t *target) writeError(row []byte, err error) error {
	switch api.KindOf(err) {
	case api.NoTable:
		return resource.NotFound(t.name)
	case api.NoFamily:
		err = errNoFamily
	case api.FamilyType:
		err = errFamilyType
	case api.Invalid, api.Precondition:
	default:
		return err
	}
	return api.Errorf(api.KindOf(err), "Error while mutating the row '%s' (%s) : %s",
		printable(row), t.table.Name, strings.ToValidUTF8(err.Error(), "?"))
}

// readError words the failure of a read.
func (t *target) readError(err error) error {
	switch kind := api.KindOf(err); kind {
	case api.NoTable:
		return resource.NotFound(t.name)
	case api.NoFamily, api.Precondition:
		worded := api.Errorf(kind, "Error while reading table '%s' : %v", t.table.Name, err)
		if key := api.LargeRowOf(err); key != nil {
			return withLargeRow(worded, key)
		}
		return worded
	default:
		return err
	}
}

func (t *target) largeRowError(key []byte, size int) error {
	return withLargeRow(t.readError(api.Errorf(api.Precondition,
		"Read returned %dMiB from row '%s' which exceeds the limit of %dMiB. Use a filter to read less of it.",
		size>>20, printable(key), maxRowBytes>>20)), key)
}

// withLargeRow adds the key in the form that lets the Java client skip the row.
func withLargeRow(refusal error, key []byte) error {
	s, err := api.Status(refusal).WithDetails(&errdetails.ErrorInfo{
		Reason:   "LargeRowReadError",
		Domain:   "bigtable.googleapis.com",
		Metadata: map[string]string{"rowKeyBase64Encoded": base64.StdEncoding.EncodeToString(key)},
	})
	if err != nil {
		return err
	}
	return s.Err()
}
