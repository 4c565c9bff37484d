package fault

import (
	"errors"
	"slices"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/tepuidb/tepui/dataapi/wire"
	"github.com/tepuidb/tepui/server/internal/inprocess"
)

// errNothingLeft keeps from its handler a batch whose entries all fail.
var errNothingLeft = errors.New("every entry fails")

// faultyStream picks its rule when the handler receives the request.
type faultyStream struct {
	grpc.ServerStream
	injector *Injector
	method   protoreflect.MethodDescriptor

	hit *hit
	// sent counts towards a cut.
	sent int
	cut  bool
	// indexes maps the entries that the handler was given to the client's.
	indexes []int64
}

func (s *faultyStream) RecvMsg(m any) (err error) {
	if err := s.ServerStream.RecvMsg(m); err != nil {
		return err
	}
	if s.hit = s.injector.pick(s.method, m); s.hit == nil {
		return nil
	}
	if err := s.hit.before(s.Context()); err != nil || s.hit.Kind != Entries {
		return err
	}
	var kept []*bigtablepb.MutateRowsRequest_Entry
	for i, entry := range s.hit.batch.Entries {
		if !s.hit.failing[i] {
			kept, s.indexes = append(kept, entry), append(s.indexes, int64(i))
		}
	}
	if s.hit.batch.Entries = kept; len(kept) == 0 {
		return errNothingLeft
	}
	*m.(*wire.Request), err = proto.Marshal(s.hit.batch)
	return err
}

func (s *faultyStream) SendMsg(m any) error {
	switch {
	case s.hit == nil:
	case s.cut:
		return s.hit.failure().Err()
	case s.hit.Kind == LostReply:
		return inprocess.Convey(m, new(emptypb.Empty)) // encoding is what empties a pooled response
	case s.hit.Kind == Entries:
		return s.sendAppliedEntries(m)
	case s.hit.Kind == Cut && s.method.Name() == "ReadRows":
		return s.sendRows(m)
	case s.hit.Kind == Cut:
		if s.cut = s.sent == s.hit.Rows; s.cut {
			return s.hit.failure().Err()
		}
		s.sent++
	}
	return s.ServerStream.SendMsg(m)
}

// sendRows cuts only where another row follows, so that a client which resumes
// under a standing rule comes to an end.
func (s *faultyStream) sendRows(m any) error {
	response := new(bigtablepb.ReadRowsResponse)
	if err := inprocess.Convey(m, response); err != nil {
		return err
	}
	for i, chunk := range response.Chunks {
		if s.cut = s.sent == s.hit.Rows; s.cut {
			if i > 0 {
				if err := s.ServerStream.SendMsg(&bigtablepb.ReadRowsResponse{Chunks: response.Chunks[:i]}); err != nil {
					return err
				}
			}
			return s.hit.failure().Err()
		}
		if chunk.GetCommitRow() {
			s.sent++
		}
	}
	return s.ServerStream.SendMsg(response)
}

func (s *faultyStream) sendAppliedEntries(m any) error {
	response := new(bigtablepb.MutateRowsResponse)
	if err := inprocess.Convey(m, response); err != nil {
		return err
	}
	for _, entry := range response.Entries {
		entry.Index = s.indexes[entry.Index]
	}
	return s.ServerStream.SendMsg(response)
}

func (s *faultyStream) sendFailedEntries() error {
	const entriesPerResponse = 10_000 // well within a client's 4 MiB
	failure := s.hit.failure().Proto()
	var entries []*bigtablepb.MutateRowsResponse_Entry
	for i, failing := range s.hit.failing {
		if failing {
			entries = append(entries, &bigtablepb.MutateRowsResponse_Entry{Index: int64(i), Status: failure})
		}
	}
	for some := range slices.Chunk(entries, entriesPerResponse) {
		if err := s.ServerStream.SendMsg(&bigtablepb.MutateRowsResponse{Entries: some}); err != nil {
			return err
		}
	}
	return nil
}
