package server

import (
	"time"

	"go.uber.org/zap"

	"github.com/tepuidb/tepui/server/internal/datadir"
	"github.com/tepuidb/tepui/server/internal/reserve"
)

const reserveInterval = 250 * time.Millisecond

// keepReserve holds back the room that a restart and a compaction would take.
// While the disk lacks it, the node refuses writes that add data.
func (n *Node) keepReserve() {
	r := reserve.Reserve{Dir: n.config.DataDir, Store: datadir.Store(n.config.DataDir, n.identity.Store)}
	var wasShort, warned bool
	for n.ctx.Err() == nil {
		server := n.tabletServer.Load()
		if server == nil {
			sleep(n.ctx, reserveInterval/10)
			continue
		}
		short, err := r.Keep(server.WorkingBytes())
		server.SetShort(short)
		switch {
		case short && !wasShort:
			n.config.Log.Error("the disk is nearly full; writes that add data are refused until there is room")
		case wasShort && !short:
			n.config.Log.Info("the disk has room again")
		case err != nil && !warned:
			n.config.Log.Warn("cannot hold back room on the disk, so a full one may keep the node from starting", zap.Error(err))
			warned = true
		}
		wasShort = short
		sleep(n.ctx, reserveInterval)
	}
}
