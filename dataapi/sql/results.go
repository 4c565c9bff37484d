package sql

import (
	"hash/crc32"
	"sync"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/dataapi/sql/exec"
	"github.com/tepuidb/tepui/dataapi/sql/plan"
	"github.com/tepuidb/tepui/dataapi/sql/value"
)

// resumeToken is a point in the result of one request.
type resumeToken struct {
	request uint64
	// now is the statement's clock, which a resumed request keeps.
	now int64
	// position is nil at the end.
	position *exec.Position
}

func (t *resumeToken) encode() []byte {
	b := value.AppendAll(make([]byte, 0, 48), value.Int(int64(t.request)), value.Int(t.now))
	if p := t.position; p != nil {
		b = value.AppendAll(b, value.Bytes(p.Key), value.Int(p.Within))
		for _, count := range p.Counts {
			b = value.Append(b, value.Int(count))
		}
	}
	return b
}

// resume takes on the clock and position of a token made for the same request.
func (t *resumeToken) resume(encoded []byte) error {
	const maxBytes = 32 << 10
	r := value.NewReader(encoded[:min(len(encoded), maxBytes)])
	request := uint64(r.Next().Int())
	if t.now = r.Next().Int(); r.More() {
		t.position = &exec.Position{Key: r.Next().Bytes(), Within: r.Next().Int()}
	}
	for r.More() {
		t.position.Counts = append(t.position.Counts, r.Next().Int())
	}
	if r.Err() != nil || request != t.request {
		return status.Error(codes.InvalidArgument, "The resume token is invalid, or does not belong to this request")
	}
	return nil
}

const (
	// A batch is closed at batchBytes, and goes out in messages of up to
	// messageBytes, which only a very large row needs.
	batchBytes   = 512 << 10
	messageBytes = 1 << 20
	// progressInterval is how often a scan that finds nothing sends a token.
	progressInterval = time.Second
)

var (
	castagnoli = sync.OnceValue(func() *crc32.Table { return crc32.MakeTable(crc32.Castagnoli) })
	resultPool = sync.Pool{New: func() any { return new(results) }}
)

// results is the exec.Sink that frames a result for the wire.
type results struct {
	stream  pb.Bigtable_ExecuteQueryServer
	outputs []plan.Output
	token   resumeToken
	batch   value.Rows
	started bool
	sentAt  time.Time
}

func newResults(stream pb.Bigtable_ExecuteQueryServer, outputs []plan.Output, token resumeToken) *results {
	r := resultPool.Get().(*results)
	r.stream, r.outputs, r.token, r.sentAt = stream, outputs, token, time.Now()
	return r
}

func (r *results) release() {
	if cap(r.batch.Data) <= messageBytes {
		*r = results{batch: value.Rows{Data: r.batch.Data[:0]}}
		resultPool.Put(r)
	}
}

// maxRowBytes is the largest row that a table can hold, with room to spare.
const maxRowBytes = 512 << 20

func (r *results) Row(slots []value.Value) (full bool, err error) {
	for i := range r.outputs {
		if r.batch.Append(r.outputs[i].Type, slots[r.outputs[i].Slot]); len(r.batch.Data) > maxRowBytes {
			return false, status.Errorf(codes.ResourceExhausted, "A row of the result is larger than %d MiB", maxRowBytes>>20)
		}
	}
	return len(r.batch.Data) >= batchBytes, r.batch.Err
}

func (r *results) Flush(position *exec.Position) error {
	if len(r.batch.Data) == 0 && (position == nil || time.Since(r.sentAt) < progressInterval) {
		return nil
	}
	var token []byte
	if r.token.position = position; position != nil {
		token = r.token.encode()
	}
	return r.sendBatch(token)
}

// end sends the last batch, even if it is the empty first, then the last token alone.
func (r *results) end() error {
	if len(r.batch.Data) > 0 || !r.started {
		if err := r.sendBatch(nil); err != nil {
			return err
		}
	}
	r.token.position = nil
	return send(r.stream, &pb.PartialResultSet{ResumeToken: r.token.encode()})
}

func (r *results) sendBatch(token []byte) error {
	data, checksum := r.batch.Data, crc32.Checksum(r.batch.Data, castagnoli())
	for checksum == 0 && len(data) > 0 {
		// Node's client takes a zero for no checksum. Any parser skips this
		// field, which ProtoRows does not have.
		data = append(data, 15<<3, 0)
		checksum = crc32.Checksum(data, castagnoli())
	}
	r.batch.Data, r.sentAt = data[:0], time.Now()
	for rest := data; ; {
		piece := rest[:min(len(rest), messageBytes)]
		message := &pb.PartialResultSet{Reset_: !r.started}
		if len(rest) == len(data) {
			message.EstimatedBatchSize = int32(len(data))
		}
		if len(piece) > 0 || token == nil {
			message.PartialRows = &pb.PartialResultSet_ProtoRowsBatch{ProtoRowsBatch: &pb.ProtoRowsBatch{BatchData: piece}}
		}
		if r.started, rest = true, rest[len(piece):]; len(rest) == 0 {
			if message.ResumeToken = token; len(data) > 0 {
				message.BatchChecksum = &checksum
			}
			return send(r.stream, message)
		}
		if err := send(r.stream, message); err != nil {
			return err
		}
	}
}

func send(stream pb.Bigtable_ExecuteQueryServer, results *pb.PartialResultSet) error {
	return stream.Send(&pb.ExecuteQueryResponse{Response: &pb.ExecuteQueryResponse_Results{Results: results}})
}
