package sql

import (
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/coord/access"
)

// A prepared query holds a table's columns, and a resume token holds a row key, a
// clock and the counts of a LIMIT. A caller who could read or alter those might see
// what a logical view hides, so both are sealed. Neither carries any right.
var preparedPurpose = []byte("prepared query")

// resumePurpose ties a resume token to its statement. The token's own fingerprint
// catches only mistakes, since a caller can choose parameters that make it match.
func resumePurpose(req *pb.ExecuteQueryRequest) []byte {
	if len(req.PreparedQuery) > headerBytes {
		return req.PreparedQuery[headerBytes:]
	}
	return []byte(req.InstanceName + "/" + req.Query) //nolint:staticcheck // Older clients still send it.
}

// sealingStream seals the resume tokens that go out on it.
type sealingStream struct {
	pb.Bigtable_ExecuteQueryServer
	seal    *access.Seal
	purpose []byte
}

func (s sealingStream) SendMsg(message any) error {
	if result, ok := message.(*partialResult); ok && result.token != nil {
		result.token = s.seal.Close(result.token, s.purpose)
	}
	return s.Bigtable_ExecuteQueryServer.SendMsg(message)
}

// unseal opens a request's tokens in place, and returns the stream to answer on.
func (s *Service) unseal(req *pb.ExecuteQueryRequest, stream pb.Bigtable_ExecuteQueryServer) (pb.Bigtable_ExecuteQueryServer, error) {
	if s.access == nil {
		return stream, nil
	}
	seal, err := s.access.Seal(stream.Context())
	if err != nil {
		return nil, err
	}
	if len(req.PreparedQuery) > 0 {
		if req.PreparedQuery = seal.Open(req.PreparedQuery, preparedPurpose); req.PreparedQuery == nil {
			return nil, errBadToken
		}
	}
	purpose := resumePurpose(req)
	if len(req.ResumeToken) > 0 {
		if req.ResumeToken = seal.Open(req.ResumeToken, purpose); req.ResumeToken == nil {
			return nil, status.Error(codes.InvalidArgument, "The resume token is not one that this cluster issued for this query")
		}
	}
	return sealingStream{stream, seal, purpose}, nil
}
