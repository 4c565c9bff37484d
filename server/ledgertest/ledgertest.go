// Package ledgertest writes rows to a running server, remembers which were
// acknowledged, and checks that none is lost or torn. It uses the bare gRPC
// stubs, so that no client's retries can hide a failure.
package ledgertest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"cloud.google.com/go/bigtable/admin/apiv2/adminpb"
	pb "cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

// patience only turns a hang into a failure.
const patience = time.Minute

// Each row has one cell in each family, and row keys start with one of letters.
var families = []string{"a", "b", "c"}

const letters = "abcdefghijklmnopqrstuvwxyz"

// Ledger is one table, and the rows that it must have.
type Ledger struct {
	t testing.TB
	// Table is the full resource name.
	Table string

	mu           sync.Mutex
	next         int
	acknowledged []string
}

// Connect returns a connection that lasts until the test ends.
func Connect(t testing.TB, address string) grpc.ClientConnInterface {
	pool := rpc.NewPool(rpc.DialTCP)
	t.Cleanup(pool.Close)
	conn, err := pool.Conn(address)
	storetest.Check(t, err)
	return conn
}

// Eventually fails the test unless try comes to return nil.
func Eventually(t testing.TB, try func() error) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(20 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}

// Create makes the table "t" of an instance, with the families a, b and c, and
// with up to 26 tablets that share the rows evenly.
func Create(t testing.TB, address, instance string, tablets int) *Ledger {
	t.Helper()
	req := &adminpb.CreateTableRequest{
		Parent: "projects/p/instances/" + instance, TableId: "t", Table: &adminpb.Table{ColumnFamilies: map[string]*adminpb.ColumnFamily{}},
	}
	for _, family := range families {
		req.Table.ColumnFamilies[family] = &adminpb.ColumnFamily{}
	}
	for i := 1; i < tablets; i++ {
		req.InitialSplits = append(req.InitialSplits, &adminpb.CreateTableRequest_Split{Key: []byte{letters[i*len(letters)/tablets]}})
	}
	table, err := adminpb.NewBigtableTableAdminClient(Connect(t, address)).CreateTable(t.Context(), req)
	storetest.Check(t, err)
	return &Ledger{t: t, Table: table.Name}
}

func value(key, family string) string { return strings.Repeat(key+family, 8) }

func (l *Ledger) write(ctx context.Context, client pb.BigtableClient) error {
	l.mu.Lock()
	key := fmt.Sprintf("%c%07d", letters[l.next%len(letters)], l.next)
	l.next++
	l.mu.Unlock()
	req := &pb.MutateRowRequest{TableName: l.Table, RowKey: []byte(key)}
	for _, family := range families {
		set := &pb.Mutation_SetCell{FamilyName: family, Value: []byte(value(key, family))}
		req.Mutations = append(req.Mutations, &pb.Mutation{Mutation: &pb.Mutation_SetCell_{SetCell: set}})
	}
	if _, err := client.MutateRow(ctx, req); err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.acknowledged = append(l.acknowledged, key)
	return nil
}

// Write adds some rows, and fails the test if it cannot.
func (l *Ledger) Write(address string, rows int) {
	l.t.Helper()
	client := pb.NewBigtableClient(Connect(l.t, address))
	for range rows {
		storetest.Check(l.t, l.write(l.t.Context(), client))
	}
}

// StartWriters adds rows from several goroutines. Each ends at its first failure,
// which stop returns.
func (l *Ledger) StartWriters(address string) (stop func() error) {
	client := pb.NewBigtableClient(Connect(l.t, address))
	running, cancel := context.WithCancel(l.t.Context())
	failures := make([]error, 4)
	var writers sync.WaitGroup
	for i := range failures {
		writers.Go(func() {
			for running.Err() == nil && failures[i] == nil {
				failures[i] = l.write(l.t.Context(), client)
				time.Sleep(2 * time.Millisecond) // leaves the machine to other tests
			}
		})
	}
	l.t.Cleanup(writers.Wait)
	return func() error {
		cancel()
		writers.Wait()
		return errors.Join(failures...)
	}
}

func (l *Ledger) keys() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.acknowledged)
}

// AwaitRows returns once the writers have had so many more rows acknowledged.
func (l *Ledger) AwaitRows(more int) {
	l.t.Helper()
	want := len(l.keys()) + more
	Eventually(l.t, func() error {
		if got := len(l.keys()); got < want {
			return fmt.Errorf("%d rows were acknowledged, want %d", got, want)
		}
		return nil
	})
}

// Audit scans the table. It fails if the scan does, if a row is not whole, or if
// one that was acknowledged before the call is missing.
func (l *Ledger) Audit(address string) error {
	want := l.keys()
	stream, err := pb.NewBigtableClient(Connect(l.t, address)).ReadRows(l.t.Context(), &pb.ReadRowsRequest{TableName: l.Table})
	rows, key := map[string]string{}, ""
	for err == nil {
		var response *pb.ReadRowsResponse
		response, err = stream.Recv()
		for _, chunk := range response.GetChunks() {
			if len(chunk.RowKey) > 0 {
				key = string(chunk.RowKey)
			}
			rows[key] += string(chunk.Value)
		}
	}
	if !errors.Is(err, io.EOF) {
		return err
	}
	for key, got := range rows {
		var whole string
		for _, family := range families {
			whole += value(key, family)
		}
		if got != whole {
			return fmt.Errorf("row %s is not whole: %q", key, got)
		}
	}
	for _, key := range want {
		if rows[key] == "" {
			return fmt.Errorf("row %s was acknowledged and is missing, with %d of %d found", key, len(rows), len(want))
		}
	}
	return nil
}
