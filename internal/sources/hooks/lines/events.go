package lines

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// Pool is the key by which the pool holds WP-Cron's lock.
func (b *Lines) Pool() uint64 { return b.config.Pool }

// restPerEvent is how long a read of the option is followed by no other, for each event in it. Every event that runs changes it.
const restPerEvent = 25 * time.Microsecond

// readEvents reads the option if it has changed.
func (r *reader) readEvents(ctx context.Context, p *poll, _ map[*line][]place) error {
	if p.skipsOption && !p.isFull {
		return nil
	}
	hasChanged := r.fingerprint == nil || *r.fingerprint != p.fingerprint || p.isFull || p.rereadsOption
	var option cron.Option
	if hasChanged {
		err := r.query(ctx, func(ctx context.Context) (err error) {
			option, err = cron.Read(ctx, r.config.Claims.DB)
			return err
		})
		if err != nil {
			return err
		}
		r.reportOnce(option.Fault)
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	if r.plan.Cron != ByKey {
		return nil
	}
	byLine := map[*line][]entry{}
	for _, event := range option.Events {
		l := r.lineOf(names.Cron, event.Hook, "")
		byLine[l] = append(byLine[l], entry{id: event.ID, hook: event.Hook, due: event.Due, event: &event.Key, args: event.Args})
	}
	for _, l := range r.lines {
		switch {
		case l.source != names.Cron:
		case hasChanged:
			l.replace(byLine[l], p.began)
		default:
			l.confirm(p.began)
		}
	}
	// What was read may be newer than the glance, so it is known by its own fingerprint.
	if hasChanged {
		r.fingerprint = &option.Fingerprint
		r.holdNewEvents(p, option)
		r.tend(option)
		r.optionRestsUntil = time.Now().Add(time.Duration(len(option.Events)) * restPerEvent)
	}
	r.arrivals.lookedAt[names.Cron] = p.began
	return nil
}

// afterFailedMend is how long the next try waits.
const afterFailedMend = 2 * time.Second

// mending is that of the option. A job's own process mends it too, so no event waits for this.
type mending struct {
	isUnderWay bool
	// rereadAt, unless it is zero, is when to read the option whether or not it has changed. It may have been mended, and undone again.
	rereadAt time.Time
	failure  string
}

// tend needs the lock.
func (b *Lines) tend(option cron.Option) {
	if !option.IsBarred {
		b.exposedAt = time.Now()
		b.config.Breached()
	}
	if option.IsBehind && !b.mending.isUnderWay && b.mending.rereadAt.IsZero() {
		b.mending.isUnderWay = true
		b.config.Mend(b.config.Claims.DB.WordPress.Blog, b.noteMend)
	}
}

func (b *Lines) noteMend(err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer pace.Wake(b.wake)
	last := b.mending.failure
	b.mending = mending{rereadAt: time.Now()}
	if err == nil {
		return
	}
	b.mending = mending{rereadAt: time.Now().Add(afterFailedMend), failure: jobs.CleanText(err.Error(), jobs.MaxErrorText)}
	if b.mending.failure != last {
		b.config.Log.Info("what a request has undone in the cron option could not be put back yet", "error", b.mending.failure)
		b.config.Doubt() // a round has the plugins loaded
	}
}

func (r *reader) reportOnce(fault error) {
	why := ""
	if fault != nil {
		why = fault.Error()
	}
	if r.cronFault.IsNew(why) {
		r.config.Log.Error("the cron option is corrupt, and only those of its events run that can be read", "source", names.Cron.Name(), "error", why)
		r.config.Doubt() // WP-Cron's lock may have to be freed
	}
}
