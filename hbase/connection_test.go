package hbase_test

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/hbase/keyvalue"
	"github.com/tepuidb/tepui/hbase/pb"
	"github.com/tepuidb/tepui/server"
)

func TestBothRegistriesNameTheAdvertisedAddress(t *testing.T) {
	for _, advertised := range []string{"", "example.test:12181"} {
		f := start(t, server.Config{HBase: server.HBaseConfig{Advertise: advertised}})
		zk := dialRaw(t, f.address, sized(make([]byte, 28)))
		zk.packet()
		must(zk.Write(sized(slices.Concat([]byte{0, 0, 0, 1, 0, 0, 0, 4}, sized([]byte("/hbase/meta-region-server")), []byte{0}))))
		data := zk.packet()[4+8+4:]
		_, encoded, _ := strings.Cut(string(data[4:4+binary.BigEndian.Uint32(data)]), "PBUF")
		var viaZooKeeper pb.MetaRegionServer
		must(0, proto.Unmarshal([]byte(encoded), &viaZooKeeper))
		var viaRPC pb.GetMetaRegionLocationsResponse
		must(dial(t, f.address, "ClientMetaService").call("GetMetaRegionLocations", &pb.EmptyMsg{}, &viaRPC))

		if advertised == "" {
			advertised = f.address
		}
		for _, name := range []*pb.ServerName{viaZooKeeper.Server, viaRPC.MetaLocations[0].ServerName} {
			if got := fmt.Sprintf("%s:%d", name.GetHostName(), name.GetPort()); got != advertised {
				t.Errorf("the server is said to be at %s, want %s", got, advertised)
			}
		}
		var registry pb.GetConnectionRegistryResponse
		if id, _, err := dialRaw(t, f.address, []byte("Regist")).receive(&registry); err != nil || id != math.MaxUint32 || registry.GetClusterId() == "" {
			t.Errorf("the registry preamble got call %d, %v and %v", id, &registry, err)
		}
	}
}

func TestABadConnectionEndsAlone(t *testing.T) {
	f := start(t, server.Config{})
	good := greeting(&pb.ConnectionHeader{ServiceName: new("ClientService")})
	for _, c := range []struct {
		sent          []byte
		class, phrase string
	}{
		{[]byte("GET / "), "FatalConnectionException", "Expected HEADER="},
		{[]byte("HBas\x01\x50"), "WrongVersionException", "version"},
		{[]byte("HBas\x00\x51"), "BadAuthException", "Kerberos"},
		{[]byte("HBas\x00\x50\x7f\x00\x00\x00"), "FatalConnectionException", "limit"},
		{greeting(&pb.ConnectionHeader{ServiceName: new("HbckService")}), "UnknownServiceException", "HbckService"},
		{greeting(&pb.ConnectionHeader{ServiceName: new("ClientService"), CellBlockCodecClass: new("Other")}), "UnsupportedCellCodecException", "Other"},
		{slices.Concat(good, []byte{0x7f, 0, 0, 0}), "RequestTooBigException", "limit"},
		{slices.Concat(good, sized([]byte{200})), "FatalConnectionException", "malformed"},
	} {
		conn := dialRaw(t, f.address, c.sent)
		_, _, err := conn.receive(new(pb.EmptyMsg))
		wantThrown(t, err, c.class, c.phrase)
		if _, err := conn.in.ReadByte(); err == nil {
			t.Errorf("the connection stayed open after %q", c.sent)
		}
	}
	f.master.do("IsMasterRunning", &pb.EmptyMsg{})
}

func TestRefusalsNameTheFeature(t *testing.T) {
	f := start(t, server.Config{})
	region, none := f.create("t", "", "f"), &pb.EmptyMsg{}
	withCoprocessor := creation("u", "", "f")
	withCoprocessor.TableSchema.Attributes = family("t coprocessor$1=x").Attributes
	raw := &pb.Scan{Attribute: []*pb.NameBytesPair{{Name: new("_raw_"), Value: []byte{0xFF}}}}
	for phrase, err := range map[string]error{
		"coprocessors":       f.master.try("CreateTable", withCoprocessor),
		"KEEP_DELETED_CELLS": f.master.try("CreateTable", creation("u", "", "f KEEP_DELETED_CELLS=TRUE")),
		"replication":        f.master.try("AddReplicationPeer", none),
		"ACLs":               f.master.try("Grant", none),
		"bulk load":          f.data.try("BulkLoadHFile", none),
		"Shutdown":           f.master.try("Shutdown", none),
		"raw scans":          f.data.try("Scan", &pb.ScanRequest{Region: region, Scan: raw}),
		"com.example.Mine":   f.data.try("Scan", &pb.ScanRequest{Region: region, Scan: &pb.Scan{Filter: &pb.Filter{Name: new("com.example.Mine")}}}),
		"malformed":          f.data.try("Get", none),
	} {
		wantThrown(t, err, "DoNotRetryIOException", phrase)
	}
}

func TestCellsTravelInEveryEncoding(t *testing.T) {
	f := start(t, server.Config{})
	region, value := f.create("t", "", "f"), strings.Repeat("wide ", 100_000)
	for class, compressor := range keyvalue.Compressors {
		c := dialRaw(t, f.address, greeting(&pb.ConnectionHeader{ServiceName: new("ClientService"), CellBlockCodecClass: new(keyvalue.Codec), CellBlockCompressorClass: &class}))
		c.compressor = compressor
		m := put("r")
		m.AssociatedCellCount = new(int32(1))
		c.send("Mutate", &pb.MutateRequest{Region: region, Mutation: m},
			keyvalue.Append(nil, &keyvalue.Cell{Row: m.Row, Family: []byte("f"), Timestamp: 5, Type: pb.CellType_PUT, Value: []byte(value + class)}))
		if _, _, err := c.receive(new(pb.MutateResponse)); err != nil {
			t.Fatal(err)
		}
		if cells := must(c.get(region, &pb.Get{Row: m.Row})); len(cells) != 1 || string(cells[0].Value) != value+class {
			t.Errorf("%s did not carry the cell", class)
		}
	}
	f.write(region, put("r", "f:@5=plain"))
	c := dialRaw(t, f.address, greeting(&pb.ConnectionHeader{ServiceName: new("ClientService")}))
	var got pb.GetResponse
	var scanned pb.ScanResponse
	must(c.call("Get", &pb.GetRequest{Region: region, Get: &pb.Get{Row: []byte("r")}}, &got))
	must(c.call("Scan", &pb.ScanRequest{Region: region, Scan: &pb.Scan{}}, &scanned))
	wantCells(t, slices.Concat(got.Result.Cell, scanned.Results[0].Cell), "r/f:@5=plain r/f:@5=plain")
}

func TestPipelinedCallsAreEachAnswered(t *testing.T) {
	const calls = 1000
	f := start(t, server.Config{})
	region, c := f.create("t", "", "f"), dial(t, f.address, "ClientService")
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		for range calls {
			c.send("Mutate", &pb.MutateRequest{Region: region, Mutation: increment("r", 0)}, nil)
		}
	}()
	ids, counts := map[uint32]bool{}, map[uint64]bool{}
	for range calls {
		id, cells, err := c.receive(new(pb.MutateResponse))
		ids[must(id, err)], counts[binary.BigEndian.Uint64(cells[0].Value)] = true, true
	}
	if <-sent; len(ids) != calls || len(counts) != calls || !counts[calls] {
		t.Errorf("%d calls got %d answers with %d different counts", calls, len(ids), len(counts))
	}
}
