package parent

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/pace"
)

// The time after a request that has worked, after one that has failed, and between two looks at a pool that is not ready.
const beatEvery, afterFailedBeat, whileUnready = time.Minute, 10 * time.Second, 250 * time.Millisecond

// keepBeating requests --heartbeat while the pool is ready, so that its silence tells of whatever no notice can.
func (p *parent) keepBeating(ctx context.Context) {
	if p.Settings.Heartbeat == nil {
		return
	}
	var failing logonce.Streak
	for wait := time.Duration(0); pace.Sleep(ctx, wait); {
		began := time.Now()
		if status, err := p.status(ctx); err != nil || status.Unready != "" {
			wait = whileUnready
			continue
		}
		err := notify.Ping(ctx, p.Settings.Heartbeat)
		wait = beatEvery - time.Since(began)
		if err != nil {
			wait = afterFailedBeat
		}
		if failing.Begins(err != nil) && ctx.Err() == nil {
			p.Log.Warn("the heartbeat could not be delivered", "host", p.Settings.Heartbeat.Host, "error", err.Error())
		}
	}
}
