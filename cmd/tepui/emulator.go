package main

import (
	"context"
	"fmt"
	"net"
	"strings"

	"github.com/tepuidb/tepui/server"
)

const emulatorAbout = "Runs a server that keeps everything in memory and touches no file.\nIt takes the flags of Google's cbtemulator."

func runEmulator(ctx context.Context, args []string) error {
	_, port, _ := strings.Cut(defaultAddress, ":")
	return runWithGoogleFlags(ctx, newNodeFlags("emulator", emulatorAbout), port, args)
}

// runWithGoogleFlags runs an emulator whose address comes from -host, -port and -address.
func runWithGoogleFlags(ctx context.Context, f *nodeFlags, defaultPort string, args []string) error {
	host := f.String("host", "localhost", "listen on this `host`, unless --address is given")
	port := f.String("port", defaultPort, "listen on this `port`, unless --address is given")
	f.Lookup("address").DefValue = ""
	if err := f.parseConfig(args); err != nil {
		return err
	}
	if !f.given("address") || f.config.Address == "" {
		// Java's launcher puts brackets even around an IPv4 address.
		f.config.Address = net.JoinHostPort(strings.Trim(*host, "[]"), *port)
	}
	return emulate(ctx, f)
}

func emulate(ctx context.Context, f *nodeFlags) error {
	return runServer(ctx, f.config, server.Start, func(node *server.Node) {
		f.config.Log.Info("data is in memory only, and is lost on exit; \"tepui serve\" keeps it")
		// Testcontainers waits for the word "running", so no earlier line may have it.
		fmt.Printf("Cloud Bigtable emulator running on %s\n", node.Addr())
	})
}
