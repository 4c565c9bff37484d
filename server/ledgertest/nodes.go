package ledgertest

import (
	"fmt"
	"testing"

	"github.com/tepuidb/tepui/server/control"
)

// AwaitNodes returns the cluster's nodes once they are as wanted.
func AwaitNodes(t testing.TB, client *control.Client, wanted func([]control.Node) bool) (nodes []control.Node) {
	t.Helper()
	Eventually(t, func() error {
		status, err := client.Status(t.Context())
		if err != nil {
			return err
		}
		if nodes = status.Nodes; !wanted(nodes) {
			return fmt.Errorf("the nodes are not as wanted: %+v", nodes)
		}
		return nil
	})
	return nodes
}

// Count is how many nodes match.
func Count(nodes []control.Node, match func(control.Node) bool) (count int) {
	for _, n := range nodes {
		if match(n) {
			count++
		}
	}
	return count
}
