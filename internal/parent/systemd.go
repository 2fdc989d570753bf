package parent

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/queuety-pool/queuety-pool/internal/linux/systemd"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/operator/web"
	"github.com/queuety-pool/queuety-pool/pool"
)

const (
	// The time between two looks at the pool, while systemd waits for it and while it does not.
	whileAwaited, whileServing = 100 * time.Millisecond, 5 * time.Second
	// startExtension is asked for again and again while the site loads, since that has timeouts of its own.
	startExtension = "EXTEND_TIMEOUT_USEC=60000000"
	// stopExtension is likewise asked for during a drain, so that no job's timeout can outlast the unit's.
	stopExtension = "EXTEND_TIMEOUT_USEC=300000000"
)

// systemdReporter tells systemd how the pool is. It is the only one that sends, so the messages keep their order.
type systemdReporter struct {
	notifier *systemd.Notifier
	status   func(context.Context) (pool.Status, error)
	log      *slog.Logger
	// signalled has it look at once.
	signalled <-chan struct{}

	// What systemd has been told.
	isReady, isReloading, isStopping bool
	reloads                          int
	line                             string
}

// ReportToSystemd does nothing under another supervisor. It must come before any process is started. signalled has it look at once.
func ReportToSystemd(status func(context.Context) (pool.Status, error), signalled <-chan struct{}, log *slog.Logger) (stop func()) {
	notifier := systemd.TakeNotifier()
	if notifier == nil {
		return func() {}
	}
	r := &systemdReporter{notifier: notifier, status: status, log: log, signalled: signalled}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { r.run(ctx) })
	return func() {
		cancel()
		running.Wait()
		_ = notifier.Send(daemon.SdNotifyStopping, "STATUS=")
	}
}

func (r *systemdReporter) run(ctx context.Context) {
	var complaint logonce.Reason
	for {
		status, err := r.status(ctx) // a loop that hangs gives none, and so the watchdog gets no sign of life
		if err != nil {
			return
		}
		if news := r.news(status); len(news) > 0 {
			err = r.notifier.Send(news...)
		}
		if err != nil && complaint.IsNew(err.Error()) {
			r.log.Warn("systemd cannot be told how the pool is", "error", err.Error())
		}
		select {
		case <-ctx.Done():
			return
		case <-r.signalled:
		case <-time.After(r.pause()):
		}
	}
}

func (r *systemdReporter) pause() time.Duration {
	switch {
	case !r.isReady || r.isReloading:
		return whileAwaited
	case r.notifier.Watchdog > 0:
		return min(whileServing, r.notifier.Watchdog/4)
	}
	return whileServing
}

// news is what systemd has yet to be told.
func (r *systemdReporter) news(status pool.Status) (news []string) {
	isStarting := status.Unready == starting || status.Unready == pool.Starting
	switch {
	case r.isStopping:
		news = []string{stopExtension}
	case status.Exits:
		r.isStopping, news = true, []string{daemon.SdNotifyStopping, stopExtension}
	case !r.isReady && isStarting:
		news = []string{startExtension}
	case !r.isReady && status.IsFit():
		r.isReady, r.reloads, news = true, status.Reloads, []string{daemon.SdNotifyReady}
	case r.isReady && status.Reloads > r.reloads:
		r.isReloading, r.reloads, news = true, status.Reloads, []string{daemon.SdNotifyReloading, daemon.SdNotifyMonotonicUsec()}
	case r.isReloading && !status.IsReloading:
		r.isReloading, news = false, []string{daemon.SdNotifyReady}
	}
	if line := statusLine(status); line != r.line {
		r.line, news = line, append(news, "STATUS="+line)
	}
	if r.notifier.Watchdog > 0 {
		news = append(news, daemon.SdNotifyWatchdog)
	}
	return news
}

// statusLine is shown to every user of the machine.
func statusLine(status pool.Status) string {
	workers := fmt.Sprintf("%d of %d workers busy", status.Busy, status.Busy+status.Idle)
	switch status.Unready {
	case "":
		return "ready, " + workers
	case pool.Draining:
		return "draining, " + workers
	}
	return "not ready: " + web.PublicReason(status.Unready)
}
