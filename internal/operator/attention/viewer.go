package attention

import (
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
)

// Viewer is who reviews. Pools may serve different sites and sources, and none may judge what only another can see.
type Viewer struct {
	// LastOutage is when the database last failed it. For a while after that, every pool seems silent.
	LastOutage time.Time
	// Sites is that of a network pool's bulletin. Nil is all.
	Sites [][2]uint64
}

// leavesToOther reports whether a site of a network is only in other pools' sight.
func (v Viewer) leavesToOther(siteID uint64, pools []operator.Machine) bool {
	hasIt := func(m operator.Machine) bool { return m.Bulletin.HasSite(siteID) && m.QuietS < restartTime.Seconds() }
	return siteID != 0 && v.Sites != nil && !(operator.Bulletin{Sites: v.Sites}).HasSite(siteID) && slices.ContainsFunc(pools, hasIt)
}
