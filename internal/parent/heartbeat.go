package parent

import (
	"context"
	"log/slog"
	"net/url"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/pool"
)

// The time after a request that has worked, after one that has failed, and between two looks at a pool that is not ready.
const beatEvery, afterFailedBeat, whileUnready = time.Minute, 10 * time.Second, 250 * time.Millisecond

// KeepBeating requests --heartbeat, if that is given, while the pool is ready. Its silence then tells of whatever no notice can.
func KeepBeating(ctx context.Context, heartbeat *url.URL, status func(context.Context) (pool.Status, error), log *slog.Logger) {
	if heartbeat == nil {
		return
	}
	var failing logonce.Streak
	for wait := time.Duration(0); pace.Sleep(ctx, wait); {
		began := time.Now()
		if now, err := status(ctx); err != nil || now.Unready != "" {
			wait = whileUnready
			continue
		}
		err := notify.Ping(ctx, heartbeat)
		wait = beatEvery - time.Since(began)
		if err != nil {
			wait = afterFailedBeat
		}
		if failing.Begins(err != nil) && ctx.Err() == nil {
			log.Warn("the heartbeat could not be delivered", "host", heartbeat.Host, "error", err.Error())
		}
	}
}
