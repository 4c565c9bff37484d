package compat

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"testing"

	"cloud.google.com/go/bigtable"
	"google.golang.org/grpc"
)

// TestLargeRows gives the Go client the message limits that it uses with the real
// service, and reads rows far above the 4 MiB that it takes from an emulator.
func TestLargeRows(t *testing.T) {
	const rows, columns, cellBytes = 3, 4, 5 << 20
	value := func(row, column int) []byte {
		b := make([]byte, cellBytes)
		_, _ = rand.NewChaCha8([32]byte{byte(row), byte(column)}).Read(b) // never fails
		return b
	}
	inEachMode(t, func(t *testing.T, mode string) {
		ctx := t.Context()
		conn := connect(t, startTepui(t, mode), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(256<<20)))
		admin, err := bigtable.NewAdminClient(ctx, project, instance, conn)
		if err != nil {
			t.Fatal(err)
		}
		err = admin.CreateTableFromConf(ctx, &bigtable.TableConf{
			TableID: "large", SplitKeys: []string{"1", "2"}, ColumnFamilies: map[string]bigtable.Family{"f": {}},
		})
		if err != nil {
			t.Fatal(err)
		}
		client, err := bigtable.NewClientWithConfig(ctx, project, instance, bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}, conn)
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()

		table := client.Open("large")
		for row := range rows {
			mutation := bigtable.NewMutation()
			for column := range columns {
				mutation.Set("f", fmt.Sprint(column), 1000, value(row, column))
			}
			if err := table.Apply(ctx, fmt.Sprint(row), mutation); err != nil {
				t.Fatal(err)
			}
		}

		row := 0
		err = table.ReadRows(ctx, bigtable.InfiniteRange(""), func(got bigtable.Row) bool {
			if got.Key() != fmt.Sprint(row) || len(got["f"]) != columns {
				t.Errorf("row %d has key %q and %d cells", row, got.Key(), len(got["f"]))
			}
			for column, cell := range got["f"] {
				if !bytes.Equal(cell.Value, value(row, column)) {
					t.Errorf("row %d has another value in %s", row, cell.Column)
				}
			}
			row++
			return true
		})
		if err != nil || row != rows {
			t.Errorf("read %d of %d rows: %v", row, rows, err)
		}
	})
}
