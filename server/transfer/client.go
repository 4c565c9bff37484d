// Package transfer copies a table to and from JSON Lines. It uses only the
// public API, so the other end may be any server that speaks it.
package transfer

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	"cloud.google.com/go/bigtable/apiv2/bigtablepb"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
)

// WithFeatures tells the server that calls under ctx can handle tables of
// microsecond granularity.
func WithFeatures(ctx context.Context) context.Context {
	flags, _ := proto.Marshal(&bigtablepb.FeatureFlags{MicrosecondTimestamp: true}) // a fixed, valid message
	return metadata.AppendToOutgoingContext(ctx, "bigtable-features", base64.URLEncoding.EncodeToString(flags))
}

// Counts is how much of a table has been copied.
type Counts struct{ Rows, Cells int64 }

// maxFailures in a row take about 40 s, which outlasts a server's restart.
const maxFailures = 16

func retryable(err error) bool {
	code := status.Code(err)
	return code == codes.Unavailable || code == codes.Aborted || code == codes.DeadlineExceeded
}

// persist repeats an attempt while its failures may pass. One that got
// somewhere starts the count afresh.
func persist(ctx context.Context, attempt func() (advanced bool, err error)) error {
	for failures := 0; ; failures++ {
		advanced, err := attempt()
		if advanced {
			failures = 0
		}
		if !retryable(err) || failures == maxFailures {
			return err
		}
		select {
		case <-time.After(min(5*time.Millisecond<<failures, 6*time.Second)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// plain words a server's error for a person.
func plain(err error) error {
	var failure interface{ GRPCStatus() *status.Status }
	if errors.As(err, &failure) {
		return fmt.Errorf("%s (%s)", failure.GRPCStatus().Message(), failure.GRPCStatus().Code())
	}
	return err
}
