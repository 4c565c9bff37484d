package tabletserver

import (
	"context"

	"github.com/tepuidb/tepui/storage/store"
	"github.com/tepuidb/tepui/tablet"
	"github.com/tepuidb/tepui/tablet/fleet"
)

// Report implements fleet.Server.
func (s *Server) Report(ctx context.Context, req *fleet.ReportRequest) (_ *fleet.Report, err error) {
	report := &fleet.Report{Server: s.id, ReleasedFiles: s.host.Files.Released(), MemtableBytes: s.host.Memory.Load()}
	if req.Events {
		report.Events = s.history.list()
	}
	if req.Find != "" {
		report.Found, err = store.Has(ctx, s.config.Store, req.Find)
		return report, tablet.Classify(err)
	}
	if req.Usage {
		report.Usage, err = s.reportUsage(ctx, req.Grants)
		return report, err
	}
	if req.Files {
		// A stopping server lets go of files that it may yet prove to have registered.
		if report.HeldFiles = s.host.Files.Held(); s.ctx.Err() != nil {
			return nil, errStopped
		}
		return report, nil
	}
	for _, h := range s.tablets.all() {
		if state := h.State(); state.Descriptor != nil {
			report.Tablets = append(report.Tablets, fleet.TabletReport{TabletStats: h.stats(state), Fixed: state.Descriptor.Fixed})
		}
	}
	return report, nil
}
