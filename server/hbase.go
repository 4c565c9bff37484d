package server

import "github.com/tepuidb/tepui/tablet/remote"

// HBaseConfig describes the HBase port.
type HBaseConfig struct{}

func (n *Node) startHBase() error { return nil }

func withHBasePrograms(programs remote.Programs) remote.Programs { return programs }
