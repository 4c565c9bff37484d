package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/credentials"
)

// operatorFlags are those of every command that calls a running server.
type operatorFlags struct {
	*flags
	address     string
	timeout     time.Duration
	credentials string
	// node is what call makes of the flags.
	node credentials.Endpoint
}

func newOperatorFlags(name, operands, about string) *operatorFlags {
	f := &operatorFlags{flags: newFlags(name, operands, about)}
	f.StringVar(&f.address, "address", "", "call the node at this `host:port` or Unix socket (default: $BIGTABLE_EMULATOR_HOST, or "+defaultAddress+")")
	f.credentialsVar(&f.credentials, "use TLS, with the ca.crt and the certificate or token in this `directory`")
	f.DurationVar(&f.timeout, "timeout", 0, "stop waiting after this `duration`; 0s is no limit")
	return f
}

// call parses the command line, and hands do a client and the operands.
func (f *operatorFlags) call(ctx context.Context, args []string, do func(context.Context, *control.Client, []string) error) error {
	operands, err := f.parse(args)
	if err != nil {
		return err
	}
	if f.timeout < 0 {
		return usagef("--timeout cannot be negative")
	} else if f.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, f.timeout)
		defer cancel()
	}
	address := strings.TrimPrefix(cmp.Or(f.address, os.Getenv("BIGTABLE_EMULATOR_HOST"), defaultAddress), "unix://")
	if f.node.Address = address; f.credentials != "" {
		if f.node.Set, err = credentials.Load(f.credentials); err != nil {
			return err
		}
	}
	client, err := control.Connect(f.node)
	if err != nil {
		return err
	}
	defer client.Close()
	err = do(ctx, client, operands)
	switch s, isStatus := status.FromError(err); {
	case s.Code() == codes.DeadlineExceeded || errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer from %s within %v", address, f.timeout)
	case err == nil || !isStatus:
		return err
	case s.Code() == codes.Unimplemented:
		return fmt.Errorf("the server at %s is not Tepui, or is an older release", address)
	case s.Code() == codes.Unavailable:
		return fmt.Errorf("%s is unavailable: %s", address, s.Message())
	default:
		return errors.New(s.Message())
	}
}

// action runs a command that prints nothing, and whose one operand goes to do.
func action(name, operand, about string, do func(*control.Client, context.Context, string) error) func(context.Context, []string) error {
	return func(ctx context.Context, args []string) error {
		return newOperatorFlags(name, operand, about).call(ctx, args, func(ctx context.Context, client *control.Client, operands []string) error {
			return do(client, ctx, operands[0])
		})
	}
}

// show prints a value as JSON, or as the tab-separated text that describe writes.
func show[Value any](value Value, asJSON bool, describe func(io.Writer, Value)) error {
	if asJSON {
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(value)
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	describe(out, value)
	return out.Flush()
}

func bytesText(n int64) string { return cmp.Or(size{&n}.String(), "0B") }
