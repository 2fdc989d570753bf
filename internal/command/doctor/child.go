package doctor

import (
	"context"
	"path/filepath"

	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

func (e *Exam) checkChild(site *sites.Site) (residents []string) {
	path, err := discovery.FindChild(e.Settings, site)
	if err == nil {
		residents, err = discovery.FindResidents(e.Settings)
	}
	var protocol wire.Protocol
	if err == nil {
		protocol, err = discovery.ProtocolOf(path)
	}
	switch mismatch := wire.Match(wire.Current, protocol); {
	case err != nil:
		e.note("child", Fail, "%v", err)
	case mismatch != nil:
		e.note("child", Fail, "%s: %v", path, mismatch)
	default:
		e.note("child", OK, "%s", path)
	}
	return residents
}

// checkResidents returns their size.
func (e *Exam) checkResidents(ctx context.Context, names []string) int64 {
	if e.shown == nil { // the database has failed
		return 0
	}
	for _, name := range names {
		e.shown.Residents = append(e.shown.Residents, filepath.Join(e.Settings.Handlers, name))
	}
	e.runStage(ctx, checkup.Handlers)
	return e.shown.ResidentsSize
}
