package main

import (
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/tepuidb/tepui/server"
)

const (
	defaultAddress = "localhost:8086"
	defaultDataDir = "./tepui-data"
)

// nodeFlags are those of every command that runs a node.
type nodeFlags struct {
	*flags
	config   server.Config
	logLevel zapcore.Level
}

func newNodeFlags(name, about string) *nodeFlags {
	f := &nodeFlags{flags: newFlags(name, "", about)}
	c := &f.config
	f.StringVar(&c.Address, "address", defaultAddress, "listen on this `host:port`, or on a Unix socket if it has a slash")
	f.sizeVar(&c.MemoryBytes, "memory", server.DefaultMemoryBytes, "the `size` of the budget for memtables, caches and requests")
	f.sizeVar(&c.SplitBytes, "split-size", server.DefaultSplitBytes, "the `size` at which a tablet splits")
	f.DurationVar(&c.GCDelay, "gc-delay", server.DefaultGCDelay, "how long a cell stays readable once a garbage-collection rule covers it")
	f.DurationVar(&c.MajorInterval, "major-compaction-interval", server.DefaultMajorInterval, "how often each tablet is rewritten without its deleted data")
	f.TextVar(&f.logLevel, "log-level", zapcore.InfoLevel, "log from this `level`: debug, info, warn or error")
	f.StringVar(&c.HBase.Address, "hbase", "", "also serve HBase clients on this `host:port`, such as localhost:2181")
	f.StringVar(&c.HBase.Advertise, "hbase-advertise", "", "tell HBase clients to dial this `host:port` (default: where their connection arrived)")
	f.StringVar(&c.HBase.Instance, "hbase-instance", server.DefaultHBaseInstance, "keep HBase's default namespace in this `instance`, and the others beside it")
	f.Func("seed", "create the tables and rows of this YAML or JSON `file`, unless they exist; may be repeated", func(path string) error {
		c.Testing.SeedFiles = append(c.Testing.SeedFiles, path)
		return nil
	})
	f.BoolVar(&c.Testing.Controls, "test-controls", name == "emulator", `let any client use "tepui test", which can erase all data`)
	return f
}

// addSecurityFlags adds those of a durable node.
func (f *nodeFlags) addSecurityFlags() {
	f.credentialsVar(&f.config.Credentials, "require TLS and authentication, with the node's certificate in this `directory`")
	f.BoolVar(&f.config.Insecure, "insecure", false, "listen beyond loopback without --credentials, so that anyone who reaches the port can read and erase all data")
}

// parseConfig completes config from the command line.
func (f *nodeFlags) parseConfig(args []string) error {
	if _, err := f.parse(args); err != nil {
		return err
	}
	if f.config.GCDelay < 0 {
		return usagef("--gc-delay cannot be negative")
	} else if f.config.GCDelay == 0 {
		f.config.GCDelay = -1 // zero would mean the default
	}
	if f.Lookup("data-dir") != nil && f.config.DataDir == "" {
		return usagef("--data-dir cannot be empty")
	}
	encoding := zap.NewDevelopmentEncoderConfig()
	f.config.Log = zap.New(zapcore.NewCore(zapcore.NewConsoleEncoder(encoding), zapcore.Lock(os.Stderr), f.logLevel))
	return nil
}
