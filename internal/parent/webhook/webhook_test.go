package webhook

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// rig is a sender whose table is refused until it is mended.
type rig struct {
	*testing.T
	*Sender
	isMended atomic.Bool

	mu     sync.Mutex
	logged strings.Builder
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	r.Sender = Start(func(context.Context, jobs.Site) (map[string][]string, error) {
		if r.isMended.Load() {
			return map[string][]string{}, nil
		}
		return nil, &mysql.MySQLError{Number: 1142, Message: "SELECT command denied"}
	}, 1, nil, slog.New(slog.NewTextHandler(r, nil)))
	return r
}

func (r *rig) Write(line []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.logged.Write(line)
}

func (r *rig) announce(count int, thenWait time.Duration) {
	for range count {
		r.Announce(jobs.Finished{Webhooks: []string{jobs.HookCompleted}})
	}
	time.Sleep(thenWait)
}

func (r *rig) expectOnce(text string) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if strings.Count(r.logged.String(), text) != 1 {
		r.Errorf("want %q once in the log:\n%s", text, r.logged.String())
	}
}

func TestTableThatIsRefusedIsReportedWithTheEventsThatItCosts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t)
		defer r.Close(t.Context())
		r.announce(1, time.Minute)
		r.expectOnce("SELECT command denied")
		r.announce(maxEvents+7, time.Minute)
		r.expectOnce(`waiting for their table to be read" events=7`)
		r.isMended.Store(true)
		time.Sleep(time.Minute)
		r.expectOnce("can be read again")
	})
}

func TestStopThatIsCutShortReportsWhatIsUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.Sender = Start(func(ctx context.Context, _ jobs.Site) (map[string][]string, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}, 1, nil, slog.New(slog.NewTextHandler(r, nil)))
		r.announce(1, time.Second)
		r.announce(maxEvents+3, 0)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		r.Close(ctx)
		r.expectOnce(`stopping with webhooks unsent" left=8192`)
		r.expectOnce("events=3")
		time.Sleep(time.Minute) // for the reads that are under way
	})
}
