package admin

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/longrunning/autogen/longrunningpb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/coord/resource"
)

// An operation's number is the running total of the operations' weights, which
// are their sizes, rounded up to a floor. Keeping only the numbers within
// operationWindow of the last therefore bounds both their count and their bytes.
const (
	operationLifetime  = 7 * day
	minOperationWeight = 16 << 10
	maxOperationWeight = 8 << 20
	operationWindow    = 1000 * minOperationWeight
)

type operation struct {
	*longrunningpb.Operation `json:"-"`
	Number                   uint64
	Expires                  time.Time
}

// storedOperations are keyed by the last part of their names, which sorts by age.
var storedOperations = resource.Records("operations", func(o *operation) **longrunningpb.Operation { return &o.Operation })

const lastOperationKey = "operation"

// named is a resource of the API.
type named interface {
	proto.Message
	GetName() string
}

// finish stores the only operation of a transaction.
func (s *Service) finish(tx *catalog.Tx, response named, metadata proto.Message) (*longrunningpb.Operation, error) {
	return s.journal(tx).finish(response.GetName(), response, metadata)
}

// journal numbers the operations of a transaction, which cannot read its own writes.
type journal struct {
	service *Service
	tx      *catalog.Tx
	last    uint64
}

func (s *Service) journal(tx *catalog.Tx) *journal {
	return &journal{s, tx, resource.Counters.Get(tx.Snapshot, lastOperationKey).GetValue()}
}

// finish stores a completed operation on the named resource.
func (j *journal) finish(name string, response, metadata proto.Message) (*longrunningpb.Operation, error) {
	packedResponse, responseErr := anypb.New(response)
	packedMetadata, metadataErr := anypb.New(metadata)
	if err := errors.Join(responseErr, metadataErr); err != nil {
		return nil, fmt.Errorf("encode an operation on %s: %w", name, err)
	}
	op := &longrunningpb.Operation{Done: true, Metadata: packedMetadata, Result: &longrunningpb.Operation_Response{Response: packedResponse}}
	weight := max(proto.Size(op), minOperationWeight)
	if weight > maxOperationWeight {
		return nil, invalid("The request is too large: its operation would take more than %d bytes.", maxOperationWeight)
	}
	j.last += uint64(weight)
	op.Name = fmt.Sprintf("operations/%s/operations/%019d", name, j.last)
	j.service.trimOperations(j.tx, j.last)
	return op, errors.Join(
		resource.Counters.Put(j.tx, lastOperationKey, wrapperspb.UInt64(j.last)),
		storedOperations.Put(j.tx, resource.ID(op.Name), &operation{op, j.last, j.service.now().Add(operationLifetime)}))
}

// trimOperations drops the operations that have expired or left the window.
func (s *Service) trimOperations(tx *catalog.Tx, last uint64) {
	for op := range storedOperations.List(tx.Snapshot, "") {
		if op.Number+operationWindow > last && s.now().Before(op.Expires) {
			return
		}
		storedOperations.Delete(tx, resource.ID(op.Name))
	}
}

func (s *Service) timestamp() *timestamppb.Timestamp {
	return timestamppb.New(s.now().Truncate(time.Microsecond))
}

func (s operations) find(snapshot *catalog.Snapshot, name string) (*longrunningpb.Operation, error) {
	if name == "" {
		return nil, missing("name")
	}
	op := storedOperations.Get(snapshot, resource.ID(name))
	if op == nil || op.Name != name || !s.now().Before(op.Expires) {
		return nil, resource.NotFound(fmt.Sprintf("%.1000s", name))
	}
	return op.Operation, nil
}

func (s operations) GetOperation(ctx context.Context, req *longrunningpb.GetOperationRequest) (*longrunningpb.Operation, error) {
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*longrunningpb.Operation, error) { return s.find(snapshot, req.Name) })
}

// WaitOperation never has to wait, as an operation is done before it has a name.
func (s operations) WaitOperation(ctx context.Context, req *longrunningpb.WaitOperationRequest) (*longrunningpb.Operation, error) {
	return s.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: req.Name})
}

// CancelOperation always comes too late, which the API allows.
func (s operations) CancelOperation(ctx context.Context, req *longrunningpb.CancelOperationRequest) (*emptypb.Empty, error) {
	_, err := s.GetOperation(ctx, &longrunningpb.GetOperationRequest{Name: req.Name})
	return &emptypb.Empty{}, err
}

func (s operations) DeleteOperation(ctx context.Context, req *longrunningpb.DeleteOperationRequest) (*emptypb.Empty, error) {
	return s.remove(ctx, func(tx *catalog.Tx) error {
		if _, err := s.find(tx.Snapshot, req.Name); err != nil {
			return err
		}
		storedOperations.Delete(tx, resource.ID(req.Name))
		return nil
	})
}

// ListOperations lists, oldest first, the operations on a resource and on those under it.
func (s operations) ListOperations(ctx context.Context, req *longrunningpb.ListOperationsRequest) (*longrunningpb.ListOperationsResponse, error) {
	if req.Filter != "" {
		return nil, status.Error(codes.Unimplemented, "ListOperations does not implement 'filter'.")
	}
	prefix := "operations/"
	if under := strings.Trim(strings.TrimPrefix(req.Name, "operations"), "/"); under != "" {
		prefix += under + "/"
	}
	return read(ctx, s.Service, func(snapshot *catalog.Snapshot) (*longrunningpb.ListOperationsResponse, error) {
		matching := filtered(storedOperations.List(snapshot, ""), func(op *operation) bool {
			return strings.HasPrefix(op.Name, prefix) && s.now().Before(op.Expires)
		})
		ops, next, err := page(listing{query: prefix, size: req.PageSize, token: req.PageToken, resizable: true},
			mapped(matching, func(op *operation) *longrunningpb.Operation { return op.Operation }),
			func(op *longrunningpb.Operation) string { return resource.ID(op.Name) })
		return &longrunningpb.ListOperationsResponse{Operations: ops, NextPageToken: next}, err
	})
}
