package server

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"strings"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/coord/resource"
	"github.com/tepuidb/tepui/hbase"
	"github.com/tepuidb/tepui/hbase/schema"
)

// DefaultHBaseInstance holds the tables of HBase's default namespace.
const DefaultHBaseInstance = "projects/hbase/instances/default"

// HBaseConfig describes the HBase port, which is closed unless Address or
// Listener is set.
type HBaseConfig struct {
	// Address is the host:port to listen on.
	Address string
	// Listener, if set, is used in place of Address.
	Listener net.Listener
	// Advertise is the host or host:port that clients are told to dial. It
	// defaults to the address at which each client's connection arrived.
	Advertise string
	// Instance is the full name of the default namespace's instance. The other
	// namespaces are the other instances of its project.
	Instance string
}

func (n *Node) startHBase() error {
	c := n.config.HBase
	if c.Address == "" && c.Listener == nil {
		return nil
	}
	instance, err := resource.InstanceName.Parse(cmp.Or(c.Instance, DefaultHBaseInstance))
	if err != nil {
		return fmt.Errorf("the HBase instance %q must have the form projects/PROJECT/instances/INSTANCE", c.Instance)
	}
	config := hbase.Config{
		Tables: n.tables, Coord: n.coord, Data: n.data, TLS: n.certifiedTLS(), Access: n.access,
		MemoryBytes: n.config.budget().requests, Log: n.config.Log,
		Placement: schema.Placement{Project: resource.ID(instance.Parent), DefaultInstance: instance.ID},
	}
	if config.Host, config.Port, err = splitAdvertised(c.Advertise); err != nil {
		return fmt.Errorf("the advertised HBase address %q must be a host or a host:port", c.Advertise)
	}
	view, err := n.awaitCoord(n.ctx)
	if err != nil {
		return err
	}
	config.ClusterID = view.ClusterID()
	listener := c.Listener
	if listener == nil {
		if listener, err = new(net.ListenConfig).Listen(n.ctx, "tcp", c.Address); err != nil {
			return fmt.Errorf("cannot open the HBase port: %w", err)
		}
		if err := n.config.checkBound(listener); err != nil {
			return err
		}
	}
	n.config.Log.Info("serving HBase clients", zap.Stringer("address", listener.Addr()), zap.String("default-namespace", instance.Full))
	n.workers.Go(func() { hbase.Serve(n.ctx, listener, config) })
	return nil
}

func splitAdvertised(address string) (host string, port uint16, err error) {
	if !strings.Contains(address, ":") {
		return address, 0, nil
	}
	host, portText, err := net.SplitHostPort(address)
	if err != nil {
		return "", 0, err
	}
	number, err := strconv.ParseUint(portText, 10, 16)
	return host, uint16(number), err
}
