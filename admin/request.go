package admin

import (
	"context"
	"crypto/rand"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

// maxRecordBytes bounds the resources that have no limit of their own, since
// every node holds the catalog in memory.
const maxRecordBytes = 512 << 10

// read answers from the present catalog.
func read[T any](ctx context.Context, s *Service, answer func(*catalog.Snapshot) (*T, error)) (*T, error) {
	snapshot, err := s.catalog.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	return answer(snapshot)
}

// write answers from a transaction, once it has committed.
func write[T any](ctx context.Context, s *Service, change func(*catalog.Tx) (*T, error)) (answer *T, err error) {
	err = s.catalog.Update(ctx, func(tx *catalog.Tx) (err error) {
		answer, err = change(tx)
		return err
	})
	return answer, err
}

// remove is write for the RPCs that answer with nothing.
func (s *Service) remove(ctx context.Context, change func(*catalog.Tx) error) (*emptypb.Empty, error) {
	return &emptypb.Empty{}, s.catalog.Update(ctx, change)
}

// findRecord resolves a full name in a kind that is keyed by names.
func findRecord[T any](s *catalog.Snapshot, names *resource.Collection, kind *resource.Kind[T], name string) (*T, error) {
	if _, err := names.Parse(name); err != nil {
		return nil, err
	}
	if record := kind.Get(s, name); record != nil {
		return record, nil
	}
	return nil, resource.NotFound(name)
}

func invalid(format string, args ...any) error {
	return status.Errorf(codes.InvalidArgument, format, args...)
}

func badField(field, format string, args ...any) error {
	return invalid("Error in field '"+field+"' : "+format, args...)
}

func missing(field string) error { return badField(field, "must be set") }

func checkSize(field string, m proto.Message) error {
	if size := proto.Size(m); size > maxRecordBytes {
		return badField(field, "must serialize to at most %d bytes, but takes %d", maxRecordBytes, size)
	}
	return nil
}

func checkEnum(field string, value protoreflect.Enum) error {
	if value.Descriptor().Values().ByNumber(value.Number()) == nil {
		return badField(field, "unknown value %d", value.Number())
	}
	return nil
}

func checkDuration(field string, d *durationpb.Duration, least, most time.Duration) error {
	if !d.IsValid() || d.AsDuration() < least || d.AsDuration() > most {
		return badField(field, "must be between %d and %d hours", least/time.Hour, most/time.Hour)
	}
	return nil
}

// newEtag is random because an operation holds its resource's etag before the
// transaction that would give it a version commits.
func newEtag() string { return rand.Text() }

// checkEtag passes a request that has no etag.
func checkEtag(name, given, present string) error {
	if given != "" && given != present {
		return status.Errorf(codes.Aborted, "The etag does not match that of %s, which has changed since it was read.", name)
	}
	return nil
}
