package fault_test

import (
	"context"
	"testing"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/server/fault"
)

// The rules' effects are tested through the official client, in package bttest.

func TestNoRuleCostsNoAllocation(t *testing.T) {
	var injector fault.Injector
	if err := injector.Add(fault.Rule{Kind: fault.Error}); err != nil {
		t.Fatal(err)
	}
	injector.Clear()
	ctx, request := t.Context(), new(bigtablepb.MutateRowRequest)
	info := &grpc.UnaryServerInfo{FullMethod: bigtablepb.Bigtable_MutateRow_FullMethodName}
	if n := testing.AllocsPerRun(100, func() {
		if _, err := injector.Unary(ctx, request, info, func(context.Context, any) (any, error) { return nil, nil }); err != nil {
			t.Error(err)
		}
	}); n > 0 {
		t.Errorf("a call made %v allocations", n)
	}
}
