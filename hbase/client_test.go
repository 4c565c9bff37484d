package hbase_test

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
)

// conn is a small HBase client for one goroutine.
type conn struct {
	t *testing.T
	net.Conn
	in            *bufio.Reader
	compressor    keyvalue.Compressor
	lastID        uint32
	timeoutMillis *uint32
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func dialRaw(t *testing.T, address string, greeting []byte) *conn {
	return greet(t, must(net.Dial("tcp", address)), greeting)
}

func greet(t *testing.T, raw net.Conn, greeting []byte) *conn {
	c := &conn{t: t, Conn: raw}
	t.Cleanup(func() { c.Close() })
	c.in = bufio.NewReader(c.Conn)
	must(c.Write(greeting))
	return c
}

func sized(b []byte) []byte { return append(binary.BigEndian.AppendUint32(nil, uint32(len(b))), b...) }

func greeting(header *pb.ConnectionHeader) []byte {
	return append([]byte("HBas\x00\x50"), sized(must(proto.Marshal(header)))...)
}

func dial(t *testing.T, address, service string) *conn {
	return dialRaw(t, address, greeting(&pb.ConnectionHeader{ServiceName: &service, CellBlockCodecClass: new(keyvalue.Codec)}))
}

// thrown is an exception from the server.
type thrown struct{ class, text string }

func (e thrown) Error() string { return e.text }

func wantThrown(t *testing.T, err error, class, phrase string) {
	t.Helper()
	if e, _ := err.(thrown); !strings.HasSuffix(e.class, "."+class) || !strings.Contains(e.text, phrase) { //nolint:errorlint // never wrapped
		t.Errorf("got the error %v, want a %s about %q", err, class, phrase)
	}
}

func (c *conn) send(method string, request proto.Message, cells []byte) {
	must(c.Write(c.frame(method, request, cells)))
}

func (c *conn) frame(method string, request proto.Message, cells []byte) []byte {
	c.lastID++
	header := &pb.RequestHeader{CallId: new(c.lastID), MethodName: &method, RequestParam: new(true), Timeout: c.timeoutMillis}
	if len(cells) > 0 {
		if c.compressor != nil {
			cells = c.compressor.Compress(cells)
		}
		header.CellBlockMeta = &pb.CellBlockMeta{Length: new(uint32(len(cells)))}
	}
	frame := protowire.AppendBytes(protowire.AppendBytes(nil, must(proto.Marshal(header))), must(proto.Marshal(request)))
	return sized(append(frame, cells...))
}

func (c *conn) packet() []byte {
	packet := make([]byte, 4)
	must(io.ReadFull(c.in, packet))
	packet = make([]byte, binary.BigEndian.Uint32(packet))
	must(io.ReadFull(c.in, packet))
	return packet
}

// receive checks that the response has every required field, as Java does.
func (c *conn) receive(response proto.Message) (id uint32, cells []*pb.Cell, err error) {
	frame, header := c.packet(), new(pb.ResponseHeader)
	for _, m := range []proto.Message{header, response} {
		if e := header.Exception; e != nil {
			return header.GetCallId(), nil, thrown{e.GetExceptionClassName(), e.GetStackTrace()}
		}
		encoded, n := protowire.ConsumeBytes(frame)
		if err := proto.Unmarshal(encoded, m); err != nil {
			return 0, nil, err
		}
		frame = frame[n:]
	}
	if c.compressor != nil && len(frame) > 0 {
		frame = must(c.compressor.Expand(frame, math.MaxInt32))
	}
	return header.GetCallId(), keyvalue.Messages(frame), nil
}

func (c *conn) call(method string, request, response proto.Message) ([]*pb.Cell, error) {
	c.send(method, request, nil)
	_, cells, err := c.receive(response)
	return cells, err
}

// try is call for a response that does not matter.
func (c *conn) try(method string, request proto.Message) error {
	_, err := c.call(method, request, new(pb.EmptyMsg))
	return err
}

// attempt is try that also reports the first failure within a batch.
func (c *conn) attempt(method string, request proto.Message) error {
	if method != "Multi" {
		return c.try(method, request)
	}
	var response pb.MultiResponse
	must(c.call(method, request, &response))
	result := response.RegionActionResult[0]
	for _, entry := range append(result.ResultOrException, &pb.ResultOrException{Exception: result.Exception}) {
		if entry.Exception != nil {
			return thrown{entry.Exception.GetName(), string(entry.Exception.Value)}
		}
	}
	return nil
}

func (c *conn) do(method string, request proto.Message) {
	c.t.Helper()
	if err := c.try(method, request); err != nil {
		c.t.Fatalf("%s: %v", method, err)
	}
}

func specifier(name string) *pb.RegionSpecifier {
	return &pb.RegionSpecifier{Type: pb.RegionSpecifier_REGION_NAME.Enum(), Value: []byte(name)}
}

var metaRegion = specifier("hbase:meta,,1")

// scanRegion reads all that one region has of a scan, so many results a call.
func (c *conn) scanRegion(region *pb.RegionSpecifier, scan *pb.Scan, resultsPerCall uint32, between func()) (cells []*pb.Cell, err error) {
	request := &pb.ScanRequest{Region: region, Scan: scan, NumberOfRows: &resultsPerCall, ClientHandlesPartials: new(true)}
	for seq := uint64(0); ; seq++ {
		request.NextCallSeq = new(seq)
		var response pb.ScanResponse
		more, err := c.call("Scan", request, &response)
		if cells = append(cells, more...); err != nil || !response.GetMoreResults() || !response.GetMoreResultsInRegion() {
			return cells, err
		}
		if request.Region, request.Scan, request.ScannerId = nil, nil, response.ScannerId; between != nil {
			between()
		}
	}
}

type located struct {
	*pb.RegionInfo
	name *pb.RegionSpecifier
}

func regionsIn(metaCells []*pb.Cell) (regions []located) {
	for _, c := range metaCells {
		if string(c.Qualifier) == "regioninfo" {
			info := new(pb.RegionInfo)
			must(0, proto.Unmarshal(c.Value[len("PBUF"):], info))
			regions = append(regions, located{info, specifier(string(c.Row))})
		}
	}
	return regions
}

// regions lists a table's regions as Java does.
func (c *conn) regions(table string) []located {
	return regionsIn(must(c.scanRegion(metaRegion, &pb.Scan{StartRow: []byte(table + ",,"), StopRow: []byte(table + " ,,")}, 100, nil)))
}

func (c *conn) scan(table string, scan *pb.Scan, resultsPerCall uint32) (cells []*pb.Cell) {
	regions := c.regions(table)
	if scan.GetReversed() {
		slices.Reverse(regions)
	}
	for _, r := range regions {
		cells = append(cells, must(c.scanRegion(r.name, scan, resultsPerCall, nil))...)
	}
	return cells
}

func (c *conn) get(region *pb.RegionSpecifier, get *pb.Get) ([]*pb.Cell, error) {
	return c.call("Get", &pb.GetRequest{Region: region, Get: get}, new(pb.GetResponse))
}

func (c *conn) mutate(region *pb.RegionSpecifier, m *pb.MutationProto) ([]*pb.Cell, error) {
	return c.call("Mutate", &pb.MutateRequest{Region: region, Mutation: m, NonceGroup: new(uint64(1))}, new(pb.MutateResponse))
}

// mutation takes cells written "family:qualifier@timestamp=value", where all but
// the family may be left out.
func mutation(kind pb.MutationProto_MutationType, row string, cells ...string) *pb.MutationProto {
	m := &pb.MutationProto{Row: []byte(row), MutateType: &kind}
	for _, text := range cells {
		text, value, _ := strings.Cut(text, "=")
		text, timestamp, stamped := strings.Cut(text, "@")
		family, qualifier, qualified := strings.Cut(text, ":")
		v := &pb.MutationProto_ColumnValue_QualifierValue{Qualifier: []byte(qualifier), Value: []byte(value)}
		if stamped {
			v.Timestamp = new(uint64)
			must(fmt.Sscan(timestamp, v.Timestamp))
		}
		if !qualified {
			v.DeleteType = pb.MutationProto_DELETE_FAMILY.Enum()
		}
		m.ColumnValue = append(m.ColumnValue, &pb.MutationProto_ColumnValue{Family: []byte(family), QualifierValue: []*pb.MutationProto_ColumnValue_QualifierValue{v}})
	}
	return m
}

func put(row string, cells ...string) *pb.MutationProto {
	return mutation(pb.MutationProto_PUT, row, cells...)
}

func increment(row string, nonce uint64) *pb.MutationProto {
	m := mutation(pb.MutationProto_INCREMENT, row, "f:n=\x00\x00\x00\x00\x00\x00\x00\x01")
	m.Nonce = &nonce
	return m
}

// show is the reverse of mutation. A timestamp of the server's is left out.
func show(cells []*pb.Cell) string {
	var texts []string
	for _, c := range cells {
		timestamp := ""
		if c.GetTimestamp() < 1e9 {
			timestamp = fmt.Sprint("@", c.GetTimestamp())
		}
		texts = append(texts, fmt.Sprintf("%s/%s:%s%s=%s", c.Row, c.Family, c.Qualifier, timestamp, c.Value))
	}
	return strings.Join(texts, " ")
}

func keys(cells []*pb.Cell) (rows []string) {
	for _, c := range cells {
		rows = append(rows, string(c.Row))
	}
	return slices.Compact(rows)
}

func wantCells(t *testing.T, cells []*pb.Cell, want string) {
	t.Helper()
	if got := show(cells); got != want {
		t.Errorf("got the cells %q, want %q", got, want)
	}
}

func filterOf(m proto.Message) *pb.Filter {
	return &pb.Filter{Name: new("org.apache.hadoop.hbase.filter." + string(m.ProtoReflect().Descriptor().Name())), SerializedFilter: must(proto.Marshal(m))}
}

func binaryComparator(operand string) *pb.Comparator {
	f := filterOf(&pb.BinaryComparator{Comparable: &pb.ByteArrayComparable{Value: []byte(operand)}})
	return &pb.Comparator{Name: f.Name, SerializedComparator: f.SerializedFilter}
}
