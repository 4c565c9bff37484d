package bttest_test

import (
	"context"
	"fmt"
	"time"

	"cloud.google.com/go/bigtable"
	"google.golang.org/api/option"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/tepuidb/tepui/server/bttest"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// A seven-day rule takes effect without a sleep.
func ExampleServer_Advance() {
	ctx := context.Background()
	server, err := bttest.NewServer("localhost:0")
	check(err)
	defer server.Close()
	conn, err := grpc.NewClient("passthrough:///"+server.Addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(err)

	admin, err := bigtable.NewAdminClient(ctx, "demo", "local", option.WithGRPCConn(conn))
	check(err)
	check(admin.CreateTableFromConf(ctx, &bigtable.TableConf{
		TableID:        "sessions",
		ColumnFamilies: map[string]bigtable.Family{"s": {GCPolicy: bigtable.MaxAgePolicy(7 * 24 * time.Hour)}},
	}))
	client, err := bigtable.NewClientWithConfig(ctx, "demo", "local",
		bigtable.ClientConfig{MetricsProvider: bigtable.NoopMetricsProvider{}}, option.WithGRPCConn(conn))
	check(err)
	defer client.Close()
	login := bigtable.NewMutation()
	login.Set("s", "user", bigtable.ServerTime, []byte("ada"))
	check(client.Open("sessions").Apply(ctx, "token", login))

	for _, day := range []int{4, 8} {
		check(server.Advance(ctx, 4*24*time.Hour))
		row, err := client.Open("sessions").ReadRow(ctx, "token")
		check(err)
		fmt.Println("day", day, "cells:", len(row["s"]))
	}
	// Output:
	// day 4 cells: 1
	// day 8 cells: 0
}
