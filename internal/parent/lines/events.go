package lines

import (
	"context"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sources/cron"
)

// Pool is the key by which the pool holds WP-Cron's lock.
func (b *Lines) Pool() uint64 { return b.config.Pool }

// readEvents reads the option if it has changed.
func (r *reader) readEvents(ctx context.Context, p *poll, _ map[*line][]place) error {
	hasChanged := r.fingerprint == nil || *r.fingerprint != p.fingerprint || p.isFull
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
	now, byLine := time.Now(), map[*line][]entry{}
	for _, event := range option.Events {
		l := r.lineOf(jobs.Cron, event.Hook, "")
		byLine[l] = append(byLine[l], entry{id: event.ID, hook: event.Hook, due: event.Due, foundAt: now, event: &event.Key})
	}
	for _, l := range r.lines {
		switch {
		case l.source != jobs.Cron:
		case hasChanged:
			l.replace(byLine[l], p.began)
		default:
			l.confirm(p.began)
		}
	}
	// What was read may be newer than the glance, so it is known by its own fingerprint.
	if hasChanged {
		r.fingerprint = &option.Fingerprint
	}
	return nil
}

func (r *reader) reportOnce(fault error) {
	why := ""
	if fault != nil {
		why = fault.Error()
	}
	if why != "" && why != r.cronFault {
		r.config.Log.Error("the cron option is corrupt, and only those of its events run that can be read", "source", jobs.Cron.Name(), "error", why)
		r.config.Doubt() // WP-Cron's lock may have to be freed
	}
	r.cronFault = why
}
