package lines

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/pauses"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/cron"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// reader is the state of Run, which one goroutine owns.
type reader struct {
	*Lines
	// fingerprint is that of the cron option as it was last read, and cronFault what was wrong with it then.
	fingerprint *sql.NullString
	cronFault   logonce.Reason
	// The option is not looked at again before optionRestsUntil.
	optionRestsUntil time.Time
	// pausesSeen is the fingerprint of the pauses as they were last read.
	pausesSeen  *sql.NullString
	failures    int
	readTimeout time.Duration
}

// poll is one round of reading.
type poll struct {
	began time.Time
	plan  Plan
	// sources is those to be read in SQL, and isFull says that nothing is to be left for a later poll.
	sources jobs.Sources
	isFull  bool
	// rereadsOption has the cron option read although it may be as it was, and skipsOption has it left alone.
	rereadsOption, skipsOption bool
	glance
	// latency is how long the glance took.
	latency time.Duration
}

// glance is what one statement says of all the sources. It is all that an idle pool reads.
type glance struct {
	anyClaim, anyDue    sql.NullBool
	lastID              uint64
	fingerprint, pauses sql.NullString
}

// Run keeps the lines up to date until ctx ends. It outlasts the database. It may then be called again.
func (b *Lines) Run(ctx context.Context) {
	defer b.rest()
	r := &reader{Lines: b, readTimeout: b.config.Timeout}
	for ctx.Err() == nil {
		p := r.beginPoll()
		err := r.read(ctx, p)
		if ctx.Err() != nil {
			return
		}
		r.endPoll(p, err)
		r.awaitNextPoll(ctx, p)
	}
}

// rest drops what has been read, which nobody keeps up to date any more.
func (b *Lines) rest() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.contact = source.Contact{}
	clear(b.waitingSince)
	for _, l := range b.lines {
		if b.plan.WayOf(l.source) != BySweep {
			l.forget()
		}
	}
}

func (r *reader) beginPoll() *poll {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := &poll{began: time.Now(), plan: r.plan, isFull: r.wantsAll || !r.contact.Answers()}
	r.wantsAll = false
	p.skipsOption = p.began.Before(r.optionRestsUntil) && !p.isFull && r.fingerprint != nil
	if at := r.mending.rereadAt; !at.IsZero() && !at.After(p.began) && !p.skipsOption {
		p.rereadsOption, r.mending.rereadAt = true, time.Time{}
	}
	for _, name := range []jobs.Source{names.Actions, names.Cron} {
		if r.plan.WayOf(name) == ByKey && r.faults[name].allowsRead(p.began) {
			p.sources = append(p.sources, name)
		}
	}
	if !p.sources.Has(names.Cron) {
		r.fingerprint = nil
	}
	return p
}

// read fails only for what concerns every source.
func (r *reader) read(ctx context.Context, p *poll) error {
	err := r.glanceAt(ctx, p, p.sources)
	if dberr.Permanent(err) {
		err = r.glanceApart(ctx, p)
	}
	if err != nil {
		return err
	}
	p.latency = time.Since(p.began)
	if err := r.readPauses(ctx, p); err != nil {
		return err
	}
	others, err := r.readOthers(ctx, p)
	if err != nil {
		return err
	}
	for _, name := range p.sources {
		readSource := r.readActions
		if name == names.Cron {
			readSource = r.readEvents
		}
		err := readSource(ctx, p, others)
		if err != nil && !dberr.Permanent(err) {
			return err
		}
		r.noteRead(name, err)
	}
	// The places are freed last, so that no line is offered from before it has been read.
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.lines {
		l.others = others[l]
	}
	return nil
}

func (r *reader) glanceAt(ctx context.Context, p *poll, sources jobs.Sources) error {
	db := r.config.Claims.DB
	columns := []string{hookclaims.AnyClaim, pauses.Fingerprint(hookclaims.PausesTable)}
	args, into := []any{db.WordPress.Blog, db.WordPress.Blog}, []any{&p.anyClaim, &p.pauses}
	if sources.Has(names.Actions) {
		columns = append(columns, r.finder(p).AnyDue(), actions.LastID)
		args, into = append(args, actions.Date(p.began)), append(into, &p.anyDue, &p.lastID)
	}
	if sources.Has(names.Cron) && !p.skipsOption {
		columns, into = append(columns, cron.Fingerprint), append(into, &p.fingerprint)
	}
	return r.query(ctx, func(ctx context.Context) error {
		_, err := db.One(ctx, "SELECT "+strings.Join(columns, ", "), args, into...)
		return err
	})
}

// glanceApart finds the source whose tables are refused, and takes it out of the poll.
func (r *reader) glanceApart(ctx context.Context, p *poll) error {
	err := r.glanceAt(ctx, p, nil)
	p.sources = slices.DeleteFunc(p.sources, func(name jobs.Source) bool {
		if err != nil {
			return true
		}
		ofSource := r.glanceAt(ctx, p, jobs.Sources{name})
		if dberr.Permanent(ofSource) {
			r.noteRead(name, ofSource)
		} else {
			err = ofSource
		}
		return ofSource != nil
	})
	return err
}

// readPauses does so if they have changed, and then has the poll read the lines afresh.
func (r *reader) readPauses(ctx context.Context, p *poll) (err error) {
	if r.pausesSeen != nil && *r.pausesSeen == p.pauses {
		return nil
	}
	paused := map[jobs.Source]pauses.List{}
	for _, name := range []jobs.Source{names.Actions, names.Cron} {
		if anyIsPaused := p.pauses.Valid; anyIsPaused && err == nil {
			err = r.query(ctx, func(ctx context.Context) (err error) {
				paused[name], err = r.config.Claims.Pauses(name).Read(ctx)
				return err
			})
		}
	}
	if err != nil {
		return err
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.paused, r.pausesSeen, p.isFull = paused, &p.pauses, true
	return nil
}

// readOthers lists the places that are not our own children's.
func (r *reader) readOthers(ctx context.Context, p *poll) (map[*line][]place, error) {
	others := map[*line][]place{}
	if !p.anyClaim.Valid {
		return others, nil
	}
	return others, r.query(ctx, func(ctx context.Context) error {
		claims, err := r.config.Claims.Claims(ctx)
		for _, claim := range claims {
			if l := r.lineNamed(claim.Source, claim.Line); l != nil && claim.Pool != r.config.Pool {
				others[l] = append(others[l], place{claim.JobID, claim.Hook, l.firstSeen(p.began, claim.JobID)})
			}
		}
		return err
	})
}

// slowestRead is the longest that a read may take whose cost depends on the rows.
const slowestRead = 2 * time.Minute

// query runs a read within a time, and gives the next more if that runs out.
func (r *reader) query(ctx context.Context, read func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, r.readTimeout)
	defer cancel()
	err := read(ctx)
	if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		r.readTimeout = min(2*r.readTimeout, slowestRead)
	}
	return err
}

func (r *reader) endPoll(p *poll, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.sawNoClaim = err == nil && !p.anyClaim.Valid
	if r.noteContact(err) {
		pace.Wake(r.config.Changed)
	}
	if err == nil && p.isFull && p.plan == r.plan && !p.plan.IsPartial {
		r.sawAllAt = p.began
		pace.Wake(r.config.Changed)
	}
}
