package main

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/bigtable/bttest"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"
)

func TestSuitesRunAtTinySize(t *testing.T) {
	for suite, want := range map[string][]string{
		"compare": {"### emulator against google", "| Bulk load", "| SampleRowKeys", "| Memory when idle"},
		"paper":   {"| Sequential writes |", "| Random reads from memory |", "| Absent rows: blocks read per row |"},
		"big":     {"| Peak resident memory", "after kill -9"},
		"backup":  {"| Restore and read a row"},
		"sql":     {"| Key lookup: CPU", "| COUNT and SUM", "view over 1,000 rows: greatest"},
	} {
		t.Run(suite, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			args := []string{"-suite", suite, "-rows", "1000", "-rounds", "1", "-duration", "10ms", "-memory", "64MiB"}
			if err := run(t.Context(), args, &out); err != nil {
				t.Fatal(err)
			}
			for _, text := range want {
				if !strings.Contains(out.String(), text) {
					t.Errorf("no %q in:\n%s", text, &out)
				}
			}
		})
	}
}

// TestEveryWorkloadCatchesALyingServer spoils the answers of Google's emulator.
func TestEveryWorkloadCatchesALyingServer(t *testing.T) {
	liar, err := bttest.NewServer("127.0.0.1:0",
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			resp, err := handle(ctx, req)
			return spoil(resp), err
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			return handle(srv, lyingStream{stream})
		}))
	if err != nil {
		t.Fatal(err)
	}
	defer liar.Close()
	c, err := dial(liar.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer c.conn.Close()

	for _, w := range workloads {
		round, err := w.prepare(t.Context(), &server{client: c}, config{rows: minRows, duration: time.Millisecond})
		if err != nil {
			t.Fatalf("%s: %v", w.name, err)
		}
		if _, err := round(t.Context()); !errors.Is(err, errWrongAnswer) {
			t.Errorf("%s: got %v, want a wrong answer", w.name, err)
		}
	}
}

type lyingStream struct{ grpc.ServerStream }

func (s lyingStream) SendMsg(m any) error { return s.ServerStream.SendMsg(spoil(m)) }

// spoil flips one bit of a read or an increment, and ends samples with a real key.
func spoil(message any) any {
	switch m := message.(type) {
	case *bigtablepb.ReadRowsResponse:
		m = proto.CloneOf(m)
		m.Chunks[len(m.Chunks)-1].Value[0] ^= 1
		return m
	case *bigtablepb.ReadModifyWriteRowResponse:
		m = proto.CloneOf(m)
		m.Row.Families[0].Columns[0].Cells[0].Value[0] ^= 1
		return m
	case *bigtablepb.SampleRowKeysResponse:
		if len(m.RowKey) == 0 {
			m.RowKey = []byte("z")
		}
	}
	return message
}
