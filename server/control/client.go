package control

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"

	"google.golang.org/grpc"

	"github.com/tepuidb/tepui/internal/rpc"
	"github.com/tepuidb/tepui/server/credentials"
)

// Client calls a Service in another process. Its methods are the Service's, and
// their errors are gRPC statuses.
type Client struct {
	node credentials.Endpoint
	conn *grpc.ClientConn
}

// Dial makes a client of the node or gateway without TLS at host:port, or at the
// path of a Unix socket. It connects when first used.
func Dial(address string) (*Client, error) {
	return Connect(credentials.Endpoint{Address: address})
}

// Connect is Dial for a node that may ask for credentials.
func Connect(node credentials.Endpoint) (*Client, error) {
	conn, err := node.Conn()
	return &Client{node, conn}, err
}

// Conn is the connection, for the node's other services.
func (c *Client) Conn() *grpc.ClientConn { return c.conn }

// Close ends the connection.
func (c *Client) Close() { _ = c.conn.Close() } // it fails only if already closed

// Health returns nil if /healthz answers 200.
func (c *Client) Health(ctx context.Context) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://localhost/healthz", http.NoBody)
	if err != nil {
		return err
	}
	response, err := c.node.RoundTrip(req)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(io.LimitReader(response.Body, 200))
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %q", response.Status, strings.TrimSpace(string(body)))
	}
	return err
}

func (c *Client) act(ctx context.Context, m action, t target) error {
	_, err := m.Call(ctx, c.conn, &t)
	return err
}

// Status calls Service.Status.
func (c *Client) Status(ctx context.Context) (*Status, error) {
	return statusMethod.Call(ctx, c.conn, &rpc.None{})
}

// Show calls Service.Show.
func (c *Client) Show(ctx context.Context, table string) (*Table, error) {
	return showMethod.Call(ctx, c.conn, &target{Table: table})
}

// SetGroup calls Service.SetGroup.
func (c *Client) SetGroup(ctx context.Context, table string, change GroupChange) error {
	_, err := groupMethod.Call(ctx, c.conn, &groupRequest{table, change})
	return err
}

// SetQuota calls Service.SetQuota.
func (c *Client) SetQuota(ctx context.Context, table, family string, bytes int64) error {
	_, err := quotaMethod.Call(ctx, c.conn, &quotaRequest{table, family, bytes})
	return err
}

// Flush calls Service.Flush.
func (c *Client) Flush(ctx context.Context, table string) error {
	return c.act(ctx, flushMethod, target{Table: table})
}

// Compact calls Service.Compact.
func (c *Client) Compact(ctx context.Context, table string) error {
	return c.act(ctx, compactMethod, target{Table: table})
}

// Split calls Service.Split.
func (c *Client) Split(ctx context.Context, table string, key Key) error {
	return c.act(ctx, splitMethod, target{Table: table, Key: key})
}

// Merge calls Service.Merge.
func (c *Client) Merge(ctx context.Context, table string, key Key) error {
	return c.act(ctx, mergeMethod, target{Table: table, Key: key})
}

// Move calls Service.Move.
func (c *Client) Move(ctx context.Context, table string, key Key, node string) error {
	return c.act(ctx, moveMethod, target{Table: table, Key: key, Node: node})
}

// Drain calls Service.Drain.
func (c *Client) Drain(ctx context.Context, node string) error {
	return c.act(ctx, drainMethod, target{Node: node})
}

// Undrain calls Service.Undrain.
func (c *Client) Undrain(ctx context.Context, node string) error {
	return c.act(ctx, undrainMethod, target{Node: node})
}

// Remove calls Service.Remove.
func (c *Client) Remove(ctx context.Context, node string) error {
	return c.act(ctx, removeMethod, target{Node: node})
}
