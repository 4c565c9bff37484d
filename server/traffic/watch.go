package traffic

import (
	"context"

	"github.com/tepuidb/tepui/tablet/api"
)

// Watch returns data with its reads and writes shown to m.
func (m *Monitor) Watch(data api.Data) api.Data { return watched{data, m} }

type watched struct {
	api.Data
	monitor *Monitor
}

func (w watched) Write(ctx context.Context, table api.Table, writes []api.RowWrite, results []api.WriteResult) {
	w.monitor.Heat.touch(table.ID, len(writes), func(i int) []byte { return writes[i].Row })
	w.Data.Write(ctx, table, writes, results)
	// A batch succeeds as a call even when its entries fail.
	for i := 0; i < len(results) && len(results) > 1; i++ {
		if results[i].Err != nil {
			w.monitor.note(ctx, "an entry of a batch", 0, api.Status(results[i].Err))
			return
		}
	}
}

func (w watched) Read(ctx context.Context, req *api.ReadRequest, sink api.RowSink) (api.ReadStats, error) {
	w.monitor.Heat.touch(req.Table.ID, len(req.Ranges), func(i int) []byte { return req.Ranges[i].Start })
	return w.Data.Read(ctx, req, sink)
}
