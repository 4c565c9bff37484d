//go:build s3

package server_test

import (
	"testing"

	"github.com/tepuidb/tepui/internal/proctest"
	"github.com/tepuidb/tepui/server/check"
	"github.com/tepuidb/tepui/server/control"
	"github.com/tepuidb/tepui/server/ledgertest"
	"github.com/tepuidb/tepui/storage/store/s3store/s3test"
	"github.com/tepuidb/tepui/storage/store/storetest"
)

func TestS3FailoverLosesNothing(t *testing.T) {
	url, dir := s3test.Start(t), t.TempDir()
	master := proctest.Run(t, "serve", "--address", "127.0.0.1:0", "--data-dir", dir, "--store", url)
	var others []*proctest.Process
	for range 2 {
		others = append(others, proctest.Run(t, "serve", "--address", "127.0.0.1:0", "--data-dir", t.TempDir(), "--store", url, "--join", master.Addr()))
	}
	front := others[0].Addr()
	client, err := control.Dial(front)
	storetest.Check(t, err)
	defer client.Close()
	ledger := ledgertest.Create(t, front, "dev", 6)
	ledgertest.AwaitNodes(t, client, func(nodes []control.Node) bool {
		return ledgertest.Count(nodes, func(n control.Node) bool { return n.Voter && n.Tablets > 0 }) == 3
	})

	stop := ledger.StartWriters(front)
	ledger.AwaitRows(50)
	storetest.Check(t, client.Flush(t.Context(), "t"))
	ledger.AwaitRows(50)
	master.Kill()
	ledger.AwaitRows(50)
	storetest.Check(t, stop())
	storetest.Check(t, ledger.Audit(others[1].Addr()))

	for _, p := range others {
		p.Kill()
	}
	report, err := check.Directory(t.Context(), dir)
	if err != nil || report.SSTables == 0 || report.UnreadLogs == 0 || len(report.Damage) > 0 {
		t.Errorf("the check gave %+v, %v", report, err)
	}
}
