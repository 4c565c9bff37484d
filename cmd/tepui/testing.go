package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/testcontrol"
)

func runTest(ctx context.Context, args []string) error {
	name := func(operands []string) (testcontrol.Named, error) { return testcontrol.Named{Name: operands[0]}, nil }
	step := func(operands []string) (step testcontrol.Step, err error) {
		err = step.By.UnmarshalText([]byte(operands[0]))
		return step, err
	}
	return dispatch(ctx, "tepui test", "Controls an emulator, or a server that was started with --test-controls.", []command{
		{"status", "show the clock, the saved states and the fault rules", runTestStatus},
		testCommand("reset", "", "erase everything but saved states, and load the seed again", noBody),
		testCommand("save", "NAME", "save the present state", name),
		testCommand("restore", "NAME", "return to a saved state", name),
		testCommand("forget", "NAME", "delete a saved state", name),
		testCommand("advance", "DURATION", "move the clock forward, such as by 90m or 7d", step),
		testCommand("collect", "", "hide every cell that a garbage-collection rule now covers", noBody),
		{"fault", "add a fault rule", runTestFault},
		testCommand("clear-faults", "", "remove every fault rule", noBody),
	}, args)
}

func noBody([]string) (struct{}, error) { return struct{}{}, nil }

func testCommand[T any](name, operands, summary string, request func(operands []string) (T, error)) command {
	return command{name, summary, func(ctx context.Context, args []string) error {
		f := newOperatorFlags("test "+name, operands, sentence(summary))
		_, err := callControl(ctx, f, name, args, request)
		return err
	}}
}

func callControl[T any](ctx context.Context, f *operatorFlags, name string, args []string,
	request func(operands []string) (T, error)) (status *testcontrol.Status, err error) {
	err = f.call(ctx, args, func(ctx context.Context, _ *control.Client, operands []string) error {
		body, err := request(operands)
		if err != nil {
			return usageError{err}
		}
		status, err = testcontrol.Call(ctx, f.node, name, body)
		return err
	})
	return status, err
}

func runTestFault(ctx context.Context, args []string) error {
	f := newOperatorFlags("test fault", "KIND", "Adds a fault rule. KIND is one of:\n"+
		"  error        fail the call\n"+
		"  delay        hold the call for --delay\n"+
		"  cut          fail a stream after --rows\n"+
		"  entries      fail some entries of MutateRows\n"+
		"  lost-reply   apply a write, then fail it")
	var rule testcontrol.Fault
	f.StringVar(&rule.Method, "method", "", "hit only this `RPC`, such as ReadRows or CreateTable (default: the reads and writes that suit KIND)")
	f.StringVar(&rule.Table, "table", "", "hit only the table of this id or full `name`")
	f.Func("row-prefix", `hit only calls for rows with this prefix; in the `+"`key`"+`, \xNN is any byte`, func(text string) error {
		return (*control.Key)(&rule.RowPrefixBase64).UnmarshalText([]byte(text))
	})
	f.StringVar(&rule.Code, "code", "", "fail with this gRPC `status` (default: UNAVAILABLE)")
	f.Func("delay", "first wait for this `duration`", func(text string) error { return rule.Delay.UnmarshalText([]byte(text)) })
	f.IntVar(&rule.Rows, "rows", 0, "let this `number` of rows through before a cut")
	count := f.Int("count", 0, "stop after this `number` of calls (default: never)")
	share := f.Float64("share", 0, "hit this `fraction` of the calls or entries (default: all)")
	f.Uint64Var(&rule.Seed, "seed", 0, "draw the share with this `number`")
	_, err := callControl(ctx, f, "fault", args, func(operands []string) (*testcontrol.Fault, error) {
		if rule.Kind = operands[0]; f.given("count") {
			rule.Count = count
		}
		if f.given("share") {
			rule.Share = share
		}
		return &rule, nil
	})
	return err
}

func runTestStatus(ctx context.Context, args []string) error {
	f := newOperatorFlags("test status", "", "Shows the clock, the saved states and the fault rules.")
	asJSON := f.Bool("json", false, "print JSON")
	status, err := callControl(ctx, f, "status", args, noBody)
	if err != nil {
		return err
	}
	return show(status, *asJSON, func(out io.Writer, s *testcontrol.Status) {
		fmt.Fprintf(out, "Clock\t%s, advanced by %s\n", s.Now.Format(time.RFC3339), s.Advanced)
		for _, name := range s.States {
			fmt.Fprintf(out, "State\t%q\n", name)
		}
		for _, tally := range s.Faults {
			rule, _ := json.Marshal(tally.Fault) // it has just been decoded
			fmt.Fprintf(out, "Fault\t%s, hits: %d\n", rule, tally.Hits)
		}
	})
}
