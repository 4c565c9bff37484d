// Command tepui runs and operates Tepui, a database that speaks Cloud Bigtable's
// API. It only turns flags into calls on package server.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"slices"
	"syscall"
	"text/tabwriter"
)

// command is one subcommand.
type command struct {
	name, summary string
	run           func(ctx context.Context, args []string) error
}

func commands() []command {
	return []command{
		{"emulator", "run an in-memory server for tests", runEmulator},
		{"serve", "run a durable server, alone or as one node of a fleet", runServe},
		{"cluster", "run a durable cluster of several processes behind one address", runCluster},
		{"status", "list the nodes and what they carry", runStatus},
		{"table", "show and reshape a table's tablets, files and locality groups", runTable},
		{"node", "drain or remove a node", runNodeCommand},
		{"credentials", "make an authority and certificates, for TLS and authentication", runCredentials},
		{"access", "grant roles, and make and revoke tokens", runAccess},
		{"health", "exit with status 0 if a server is healthy", runHealth},
		{"check", "verify every checksum of a stopped data directory", runCheck},
		{"test", "reset, save, restore, move the clock or inject faults", runTest},
		{"export", "write a table as JSON Lines", runExport},
		{"import", "make a table from an export", runImport},
		{"version", "print the version", runVersion},
	}
}

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends the process at once.
	context.AfterFunc(ctx, stop)
	// The nodes that "tepui cluster" starts must not record their addresses over its own.
	_ = os.Unsetenv(addressFileVariable) // it fails only for a malformed name
	err := runAs(ctx, os.Args[0], os.Args[1:])
	if err == nil || errors.Is(err, flag.ErrHelp) {
		return
	}
	fmt.Fprintln(os.Stderr, "tepui:", err)
	if errors.As(err, new(usageError)) {
		os.Exit(2)
	}
	os.Exit(1)
}

// dispatch runs the command that args name.
func dispatch(ctx context.Context, path, about string, list []command, args []string) error {
	if len(args) == 0 {
		printCommands(os.Stderr, path, about, list)
		return usagef("%s needs a command", path)
	}
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, args[0]) {
		if len(args) > 1 {
			return dispatch(ctx, path, about, list, append(slices.Clone(args[1:]), "--help"))
		}
		printCommands(os.Stdout, path, about, list)
		return nil
	}
	for _, c := range list {
		if c.name == args[0] {
			return c.run(ctx, args[1:])
		}
	}
	return usagef("unknown command %q; see %s --help", args[0], path)
}

func printCommands(out io.Writer, path, about string, list []command) {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(table, "%s\n\nUsage: %s COMMAND [flags]\n\nCommands:\n", about, path)
	for _, c := range list {
		fmt.Fprintf(table, "  %s\t%s\n", c.name, c.summary)
	}
	fmt.Fprintf(table, "\nRun \"%s COMMAND --help\" for a command's flags.\n", path)
	_ = table.Flush() // nobody is left to tell
}

// releaseVersion is set by the linker in a release build.
var releaseVersion string

func runVersion(_ context.Context, args []string) error {
	if _, err := newFlags("version", "", "Prints the version.").parse(args); err != nil {
		return err
	}
	var moduleVersion string
	if info, ok := debug.ReadBuildInfo(); ok {
		moduleVersion = info.Main.Version
	}
	version := cmp.Or(releaseVersion, moduleVersion, "(devel)")
	fmt.Printf("tepui %s %s %s/%s\n", version, runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return nil
}
