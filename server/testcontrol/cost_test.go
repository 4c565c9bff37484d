package testcontrol_test

import (
	"fmt"
	"testing"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/coord/catalog"
	"github.com/tepuidb/tepui/server"
	"github.com/tepuidb/tepui/storage/cell"
)

// BenchmarkIdleControls writes one row with the controls off, and on with no rule.
func BenchmarkIdleControls(b *testing.B) {
	for _, on := range []bool{false, true} {
		b.Run(fmt.Sprint("on=", on), func(b *testing.B) {
			node := start(b, server.Config{Testing: server.TestingConfig{Controls: on}})
			table := &catalog.Table{Name: tableName, Unit: cell.Millis}
			table.AddFamily("f")
			_, err := node.Tables().Create(b.Context(), table, nil, nil)
			must(b, err)
			conn, err := grpc.NewClient("passthrough:///"+node.Addr(), grpc.WithTransportCredentials(insecure.NewCredentials()))
			must(b, err)
			defer conn.Close()
			request := &bigtablepb.MutateRowRequest{TableName: tableName, Mutations: []*bigtablepb.Mutation{
				{Mutation: &bigtablepb.Mutation_SetCell_{SetCell: &bigtablepb.Mutation_SetCell{FamilyName: "f"}}},
			}}
			for i := 0; b.Loop(); i++ {
				request.RowKey = fmt.Append(request.RowKey[:0], i)
				if _, err := bigtablepb.NewBigtableClient(conn).MutateRow(b.Context(), request); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
