package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"cloud.google.com/go/bigtable/bttest"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/tepuidb/tepui/bench/report"
)

// TestSectionsRunAtTinySize leaves out the one section that needs Java, and runs
// each of the others on its cheapest servers.
func TestSectionsRunAtTinySize(t *testing.T) {
	modes := map[string]string{"cluster": "cluster:3", "security": "certificate,token",
		"delays": "serve", "paper": "serve", "big": "serve", "footprint": "google,emulator"}
	for _, s := range sections {
		if s.name == "hbase" {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			t.Parallel()
			var out strings.Builder
			args := []string{"-sections", s.name, "-modes", cmp.Or(modes[s.name], "emulator"),
				"-rows", "1000", "-rounds", "1", "-duration", "5ms", "-memory", "64MiB"}
			if err := run(t.Context(), args, &out); err != nil {
				t.Fatal(err)
			}
			const headingLines = 2
			if lines := strings.Count(out.String(), "\n| ") - headingLines; lines < max(2, len(s.workloads)) {
				t.Errorf("only %d lines of figures in:\n%s", lines, &out)
			}
		})
	}
}

func TestRerunningOneSectionKeepsTheOthers(t *testing.T) {
	dir := t.TempDir()
	saved, page := filepath.Join(dir, "results.json"), filepath.Join(dir, "page.md")
	rerun := func() error {
		return run(t.Context(), []string{"-sections", "tails", "-modes", "emulator", "-rows", "1000", "-rounds", "1", "-duration", "5ms",
			"-results", saved, "-page", page}, io.Discard)
	}
	if err := rerun(); err == nil || !strings.Contains(err.Error(), `"core" has not been run`) {
		t.Fatalf("with one section of many: %v", err)
	}

	earlier := report.Results{}
	for _, s := range sections {
		earlier[s.name] = &report.Section{Method: "Earlier " + s.name + "."}
	}
	if err := earlier.Save(saved); err != nil {
		t.Fatal(err)
	}
	if err := rerun(); err != nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(page)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range sections {
		if kept := strings.Contains(string(text), earlier[s.name].Method); kept != (s.name != "tails") {
			t.Errorf("section %s kept: %v", s.name, kept)
		}
	}
}

// TestEveryWorkloadCatchesALyingServer spoils the answers of Google's emulator.
func TestEveryWorkloadCatchesALyingServer(t *testing.T) {
	liar, err := bttest.NewServer("127.0.0.1:0",
		grpc.UnaryInterceptor(func(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
			resp, err := handle(ctx, req)
			return spoil(resp), err
		}),
		grpc.StreamInterceptor(func(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
			lying := &lyingStream{ServerStream: stream}
			err := handle(srv, lying)
			if err == nil && !lying.sent && info.FullMethod == bigtablepb.Bigtable_ReadRows_FullMethodName {
				return stream.SendMsg(&bigtablepb.ReadRowsResponse{Chunks: chunksOf(0)})
			}
			return err
		}))
	if err != nil {
		t.Fatal(err)
	}
	defer liar.Close()
	s, err := attach(liar.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer s.close()

	for _, w := range slices.Concat(coreWorkloads, featureWorkloads, shapeWorkloads, clientWorkloads, clusterWorkloads) {
		if strings.HasPrefix(w.name, "wide-") {
			continue // Google's emulator takes seconds to load them
		}
		round, err := w.prepare(t.Context(), s, config{rows: minRows, duration: time.Millisecond})
		if err != nil {
			t.Fatalf("%s: %v", w.name, err)
		}
		if _, err := round(t.Context()); !errors.Is(err, errWrongAnswer) {
			t.Errorf("%s: got %v, want a wrong answer", w.name, err)
		}
	}
}

type lyingStream struct {
	grpc.ServerStream
	sent bool
}

func (s *lyingStream) SendMsg(m any) error {
	s.sent = true
	return s.ServerStream.SendMsg(spoil(m))
}

// spoil changes a read or an increment, hides or misnames tables and families, and ends samples with a real key.
func spoil(message any) any {
	switch m := message.(type) {
	case *bigtablepb.ReadRowsResponse:
		m = proto.CloneOf(m)
		if last := m.Chunks[len(m.Chunks)-1]; len(last.Value) > 0 {
			last.Value[0]++ // a flipped bit would flip back when an import is read
		} else {
			last.TimestampMicros++
		}
		return m
	case *adminpb.ListTablesResponse:
		m.Tables = nil
	case *adminpb.Table:
		m.Name += "x"
		delete(m.ColumnFamilies, "passing")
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
