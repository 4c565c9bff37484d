package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/server/internal/inprocess"
)

const maxResultRows = 200

var errEnoughRows = errors.New("the page is full")

type queryPage struct {
	Instances      []string
	Instance, Text string
	Columns        []string
	Rows           [][]string
	// Cut reports that the result has more rows than are shown.
	Cut  bool
	Took time.Duration
}

func (c *Console) query(r *http.Request) (*queryPage, error) {
	snapshot, err := c.snapshot(r)
	if err != nil {
		return nil, err
	}
	p := &queryPage{Instances: c.instanceNames(r, snapshot), Instance: r.FormValue("instance"), Text: r.FormValue("query")}
	if strings.TrimSpace(p.Text) == "" {
		return p, nil
	}
	began := time.Now()
	prepared, err := c.SQL.PrepareQuery(r.Context(), &pb.PrepareQueryRequest{
		InstanceName: p.Instance, Query: p.Text, DataFormat: &pb.PrepareQueryRequest_ProtoFormat{ProtoFormat: &pb.ProtoFormat{}},
	})
	if err != nil {
		return p, err
	}
	results := &resultStream{ctx: r.Context(), page: p, columns: prepared.GetMetadata().GetProtoSchema().GetColumns()}
	for _, column := range results.columns {
		p.Columns = append(p.Columns, column.Name)
	}
	err = c.SQL.ExecuteQuery(&pb.ExecuteQueryRequest{InstanceName: p.Instance, PreparedQuery: prepared.PreparedQuery}, results)
	if p.Took = time.Since(began); p.Cut {
		return p, nil
	}
	return p, err
}

// resultStream stands in for a client. SQL only sends on it.
type resultStream struct {
	grpc.ServerStream
	ctx     context.Context
	page    *queryPage
	columns []*pb.ColumnMetadata
	batch   []byte
}

func (s *resultStream) Context() context.Context { return s.ctx }

// SendMsg takes the responses that SQL encodes by hand.
func (s *resultStream) SendMsg(message any) error {
	response := new(pb.ExecuteQueryResponse)
	if err := inprocess.Convey(message, response); err != nil {
		return err
	}
	return s.Send(response)
}

func (s *resultStream) Send(response *pb.ExecuteQueryResponse) error {
	part := response.GetResults()
	if s.batch = append(s.batch, part.GetProtoRowsBatch().GetBatchData()...); part == nil || part.BatchChecksum == nil {
		return nil
	}
	var rows pb.ProtoRows
	if err := proto.Unmarshal(s.batch, &rows); err != nil {
		return err
	}
	s.batch = s.batch[:0]
	for values := range slices.Chunk(rows.Values, len(s.columns)) {
		if s.page.Cut = len(s.page.Rows) == maxResultRows; s.page.Cut {
			return errEnoughRows
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = formatSQL(value, s.columns[i].Type)
		}
		s.page.Rows = append(s.page.Rows, row)
	}
	return nil
}

func formatSQL(value *pb.Value, t *pb.Type) string {
	switch v := value.GetKind().(type) {
	case *pb.Value_BytesValue:
		return formatValue(v.BytesValue, "text")
	case *pb.Value_StringValue:
		return formatValue([]byte(v.StringValue), "text")
	case *pb.Value_IntValue:
		return strconv.FormatInt(v.IntValue, 10)
	case *pb.Value_BoolValue:
		return strconv.FormatBool(v.BoolValue)
	case *pb.Value_FloatValue:
		return strconv.FormatFloat(v.FloatValue, 'g', -1, 64)
	case *pb.Value_TimestampValue:
		return v.TimestampValue.AsTime().Format(time.RFC3339Nano)
	case *pb.Value_DateValue:
		return fmt.Sprintf("%04d-%02d-%02d", v.DateValue.Year, v.DateValue.Month, v.DateValue.Day)
	case *pb.Value_ArrayValue:
		return formatList(v.ArrayValue.Values, t)
	}
	return "NULL"
}

// formatList shows an array, a struct or a map, which all travel as arrays.
func formatList(values []*pb.Value, t *pb.Type) string {
	const shown = 20
	var parts []string
	for i, value := range values[:min(len(values), shown)] {
		if m, pair := t.GetMapType(), value.GetArrayValue().GetValues(); m != nil && len(pair) == 2 {
			parts = append(parts, formatSQL(pair[0], m.KeyType)+": "+formatSQL(pair[1], m.ValueType))
		} else if fields := t.GetStructType().GetFields(); i < len(fields) {
			parts = append(parts, strings.TrimPrefix(fields[i].FieldName+": ", ": ")+formatSQL(value, fields[i].Type))
		} else {
			parts = append(parts, formatSQL(value, t.GetArrayType().GetElementType()))
		}
	}
	if len(values) > shown {
		parts = append(parts, fmt.Sprintf("… %d more", len(values)-shown))
	}
	if t.GetArrayType() != nil {
		return "[" + strings.Join(parts, ", ") + "]"
	}
	return "{" + strings.Join(parts, ", ") + "}"
}
