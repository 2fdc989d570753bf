package parent

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/parent/notices"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// This file has the pool look for what needs attention, and hands that to its metrics, its bulletin and its notices.
// It begins before the pool does, since a site or a database that keeps the pool from starting must be told of too.

const (
	// reviewEvery has a notice arrive within 30 s. Without receivers or metrics only Site Health reads a review, and quietReviewEvery will do.
	reviewEvery, quietReviewEvery = 8 * time.Second, time.Minute
	// A costly review is followed by a rest of restPerReview times its length, within that bound.
	restPerReview, longestReviewRest = 10, 20 * time.Second
	reviewTimeout                    = 30 * time.Second
)

func (p *parent) endsByItself() bool { return p.Flush != nil || p.Settings.Once }

// keepReviewing also keeps up the heartbeat, until stop is called.
func (p *parent) keepReviewing(site *sites.Site) (stop func()) {
	if p.endsByItself() {
		return func() {}
	}
	every := quietReviewEvery
	if len(p.Settings.Notify) > 0 || p.server != nil {
		every = reviewEvery
	}
	if p.Settings.Given(settings.Reporting) {
		every = min(every, 2*p.Settings.Reporting)
	}
	if err := CheckMail(p.Settings); err != nil {
		p.Log.Error("notices cannot be sent by mail", "error", err.Error())
	}
	sender := SenderFor(p.Settings, site)
	queue := fmt.Sprint(sender.Dir, p.Settings.URL, p.Settings.DSN, p.Settings.DSNFile, p.Settings.DBPrefix)
	post := notices.Start(notices.Config{Receivers: p.Settings.Notify, Queue: queue, Every: every, Log: p.Log})

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { KeepBeating(ctx, p.Settings.Heartbeat, p.status, p.Log) })
	running.Go(func() {
		defer post.Close()
		cost := pace.Cost{First: every / restPerReview}
		for ctx.Err() == nil {
			began := time.Now()
			if look := p.look(ctx, sender); ctx.Err() == nil {
				p.countAttention(look)
				post.Tell(look)
			}
			cost.Note(time.Since(began))
			select {
			case <-ctx.Done():
			case <-p.published:
			case <-time.After(max(every, min(restPerReview*cost.Believed(), longestReviewRest))):
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

// CheckMail fails if a receiver takes mail, and there is no way to send that.
func CheckMail(given *settings.Settings) (err error) {
	if given.SMTP == nil && slices.ContainsFunc(given.Notify, notify.Receiver.IsMail) {
		_, err = notify.FindSendmail()
	}
	return err
}

// SenderFor needs neither the site, which may be nil, nor the database to answer.
func SenderFor(given *settings.Settings, site *sites.Site) notices.Sender {
	host, _ := os.Hostname()
	sender := notices.Sender{Site: host, Machine: fleet.MachineName(), Relay: given.SMTP}
	if site != nil {
		sender.Dir = cmp.Or(site.Path, site.Dir)
		sender.Site = host + ":" + sender.Dir
	}
	return sender
}

func (p *parent) beginReviewing(s *supervisor) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reviewed = s
	pace.Wake(p.published)
}

func (p *parent) look(ctx context.Context, sender notices.Sender) notices.Look {
	p.mu.Lock()
	s, kept := p.reviewed, p.keptWaiting
	p.mu.Unlock()
	if s != nil {
		return s.look(ctx, sender)
	}
	look := notices.Look{Sender: sender}
	switch lasted := time.Since(kept.since); {
	case kept.by == attention.Site && lasted >= attention.BrokenAfter:
		look.Outage = new(attention.SiteKeepsPoolWaiting(kept.since))
	case kept.by == attention.Database && lasted >= attention.AwayAfter:
		look.Outage = new(attention.DatabaseIsAway(sender.Machine, kept.since))
	}
	return look
}

// obstacle is what keeps a pool from starting. Its zero value is nothing that needs attention.
type obstacle struct {
	by    attention.Kind
	since time.Time
}

func (s *supervisor) look(ctx context.Context, sender notices.Sender) notices.Look {
	sender.Site = "the database " + s.DB.Name()
	if s.Site != nil && s.Site.Address.IsKnown() {
		_, sender.Site, _ = strings.Cut(s.Site.Address.SiteURL, "://")
	}
	var failSince, lastFailedAt time.Time
	s.bulletin.edit(func() { failSince, lastFailedAt = s.bulletin.writesFailSince, s.bulletin.lastFailedAt })
	look := notices.Look{Sender: sender, DB: s.DB, IsConnected: failSince.IsZero()}
	if !look.IsConnected {
		if time.Since(failSince) >= attention.AwayAfter {
			look.Outage = new(attention.DatabaseIsAway(sender.Machine, failSince))
		}
		return look
	}

	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	viewer := attention.Viewer{LastOutage: lastFailedAt}
	if s.network != nil {
		viewer.Sites = s.network.SelectedRanges()
	}
	review, err := s.observer.reviewer.Review(ctx, s.scope(), viewer)
	if s.reviewFails.Begins(dberr.Permanent(err)) {
		s.log.Warn("the pool cannot see what needs attention, and so sends no notice", "error", err.Error())
	}
	if err != nil {
		return look
	}
	// It finds no pool running only while it drains.
	review.Concerns = slices.DeleteFunc(review.Concerns, func(c attention.Concern) bool { return c.Kind == attention.NoPool })
	s.bulletin.post(review)
	look.Review = review
	return look
}

// countAttention leaves out the kinds that are not known.
func (p *parent) countAttention(look notices.Look) {
	counts := map[string]int{string(attention.Database): 0}
	if look.Outage != nil {
		counts[string(look.Outage.Kind)] = 1
	}
	if look.Review != nil {
		for _, kind := range attention.Kinds {
			counts[string(kind)] = 0
		}
		delete(counts, string(attention.NoPool))
		for _, c := range look.Review.Concerns {
			counts[string(c.Kind)]++
		}
	}
	p.metrics.SetAttention(counts)
}
