package doctor

import (
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

func (e *Exam) checkChild(site *sites.Site) {
	path, err := discovery.FindChild(e.Settings, site)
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
}
