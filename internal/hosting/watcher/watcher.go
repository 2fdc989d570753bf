// Package watcher reads a host's sites while they have no pool: when each next has a job, and what needs attention.
// It connects for each question, runs no site's code, and has no rights but the logins that it is given.
package watcher

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"runtime"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/parent/fleet"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/pool"
)

const (
	// atOnce is how many questions are answered together. One that takes longer than a turn no longer counts.
	atOnce = 4
	turn   = 100 * time.Millisecond

	lookTimeout, reviewTimeout = 10 * time.Second, 30 * time.Second
	// forgetAfter is for what is known of a site that is no longer asked about.
	forgetAfter = 15 * time.Minute
)

// The most bytes that are read for one question, by a watcher that serves all sites and by one that runs as a site's owner.
const (
	sharedAllowance = 8 << 20
	ownAllowance    = 256 << 20
)

// site is what is kept between the questions about one. The host asks only one of each matter at a time.
type site struct {
	description string
	askedAt     time.Time
	looks       looks
	reviewer    attention.Reviewer
}

// Run answers until the host hangs up.
func Run(host *link.Host, isOwners bool) {
	runtime.GOMAXPROCS(1) // it only waits, and a second processor adds wake-ups
	proc.RelaxTimers()
	allowance := int64(sharedAllowance)
	if isOwners {
		allowance = ownAllowance
	}
	sites, turns, sweptAt := map[string]*site{}, make(chan struct{}, atOnce), time.Now()
	for {
		message, err := host.Next()
		if err != nil || message.Question == nil {
			return
		}
		question, now := message.Question, time.Now()
		if now.Sub(sweptAt) > forgetAfter {
			maps.DeleteFunc(sites, func(_ string, s *site) bool { return s.askedAt.Before(sweptAt) })
			sweptAt = now
		}
		s := sites[question.Path]
		if s == nil || s.description != string(question.Description) {
			s = &site{description: string(question.Description)}
			sites[question.Path] = s
		}
		s.askedAt = now

		turns <- struct{}{}
		endTurn := sync.OnceFunc(func() { <-turns })
		overstay := time.AfterFunc(turn, endTurn)
		go func() {
			defer endTurn()
			defer overstay.Stop()
			_ = host.Send(link.Up{Answer: s.answer(question, database.NewAllowance(allowance))})
		}()
	}
}

func (s *site) answer(question *link.Question, allowance *database.Allowance) *link.Answer {
	answer := &link.Answer{Path: question.Path, Matter: question.Matter}
	err := s.read(question, allowance, answer)
	if allowance.IsSpent() {
		err = database.ErrTooMuch
	}
	if err == nil {
		return answer
	}
	return &link.Answer{
		Path: question.Path, Matter: question.Matter, Error: jobs.CleanText(err.Error(), link.LongestText),
		IsRefusal: dberr.Permanent(err) || errors.Is(err, fs.ErrPermission) || allowance.IsSpent(),
	}
}

func (s *site) read(question *link.Question, allowance *database.Allowance, into *link.Answer) error {
	var description discovery.Description
	if err := json.Unmarshal(question.Description, &description); err != nil {
		return err
	}
	target, err := description.Reopen(allowance)
	if err != nil {
		return err
	}
	defer target.Close()
	timeout := lookTimeout
	if question.Matter == link.Review {
		timeout = reviewTimeout
	}
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()

	switch question.Matter {
	case link.Look:
		return s.looks.look(ctx, target, question.QuietAt, into)
	case link.Review:
		into.Concerns, err = s.review(ctx, target, question.HasPool)
		return err
	}
	return fleet.RewriteHosted(ctx, target.DB, pool.Stopped, func(b *operator.Bulletin) { b.Concerns = nil })
}
