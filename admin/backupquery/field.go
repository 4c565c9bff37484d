// Package backupquery implements the filter and order_by of ListBackups. Its
// errors are gRPC statuses.
package backupquery

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/timestamppb"
)

// field is a property of backups. It renders their values, and literals, as
// keys that compare bytewise as the values do.
type field struct {
	key   func(*adminpb.Backup) string
	parse func(literal string) (string, error)
	// text says that keys are the values themselves, in lower case.
	text bool
}

var fields = map[string]field{
	"name":         textField((*adminpb.Backup).GetName),
	"source_table": textField((*adminpb.Backup).GetSourceTable),
	"state":        textField(func(b *adminpb.Backup) string { return b.GetState().String() }),
	"start_time":   timeField((*adminpb.Backup).GetStartTime),
	"end_time":     timeField((*adminpb.Backup).GetEndTime),
	"expire_time":  timeField((*adminpb.Backup).GetExpireTime),
	"size_bytes": {
		key: func(b *adminpb.Backup) string { return numberKey(b.GetSizeBytes()) },
		parse: func(literal string) (string, error) {
			n, err := strconv.ParseInt(literal, 10, 64)
			return numberKey(n), err
		},
	},
}

func textField(value func(*adminpb.Backup) string) field {
	return field{
		key:   func(b *adminpb.Backup) string { return strings.ToLower(value(b)) },
		parse: func(literal string) (string, error) { return strings.ToLower(literal), nil },
		text:  true,
	}
}

func timeField(value func(*adminpb.Backup) *timestamppb.Timestamp) field {
	key := func(t time.Time) string { return numberKey(t.Unix()) + numberKey(int64(t.Nanosecond())) }
	return field{
		key: func(b *adminpb.Backup) string { return key(value(b).AsTime()) },
		parse: func(literal string) (string, error) {
			t, err := time.Parse(time.RFC3339, strings.ToUpper(literal))
			return key(t), err
		},
	}
}

func numberKey(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n)^1<<63)) }

func findField(name string) (field, error) {
	f, ok := fields[strings.ToLower(name)]
	if !ok {
		return f, fmt.Errorf("unknown field '%s'", name)
	}
	return f, nil
}

func invalid(requestField string, err error) error {
	return status.Errorf(codes.InvalidArgument, "Error in field '%s' : %.400s", requestField, err)
}
