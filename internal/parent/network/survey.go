package network

import (
	"context"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/parent/lines"
	"github.com/queuety-pool/queuety-pool/internal/parent/lookout"
)

// This file has upkeep make a round of a site, which boots it. That is done for actions and for Queuety's jobs,
// and when something is amiss. An event needs none, so a site that has only events is booted only by their workers.

const (
	// planLife is how long a survey says how a site's actions are run, as in a pool for one site.
	planLife = 30 * time.Second
	// betweenSurveys paces those that do not settle what they were made for.
	betweenSurveys = 250 * time.Millisecond
	// The tables of a source that the site lacks are left for lackLasts, or until they or its plugins change.
	// Those of a Queuety that could not be admitted are left for refusalLasts.
	lackLasts, refusalLasts = time.Hour, 10 * time.Second
	// sweepEvery is how often a closed site is opened whose jobs SQL does not show, or whose Queuety is refused.
	sweepEvery = time.Minute
)

// survey is what the last one has found.
type survey struct {
	surveyedAt time.Time
	// hasFreshPlan says that its plan is in force, and hasHadActions that any have been due since.
	hasFreshPlan, hasHadActions bool
	// lacks is the sources whose tables mean nothing, as of these plugins.
	lacks   jobs.Sources
	plugins string
	// queuetyRefusal is why the site's Queuety has not been admitted, though its other jobs run.
	queuetyRefusal string
	// hasSoughtQueuety says that it has been surveyed for having the plugin's event, and not its tables.
	hasSoughtQueuety bool
	// isBlind says that a source is run by sweeps, and mustBeSurveyed that a survey is wanted even if the site has no work.
	isBlind, mustBeSurveyed bool
	sweepAt                 time.Time
	// needsCleaning says that an action is running which may be nobody's.
	needsCleaning bool
}

func (s *survey) hasFreshPlanAt(now time.Time) bool {
	return s.hasFreshPlan && now.Sub(s.surveyedAt) <= planLife
}

func (n *Network) anyIsWanted(sources jobs.Sources) bool {
	return slices.ContainsFunc(sources, n.wanted().Has)
}

// forgetSurvey has an open site surveyed now, and a closed one when it next has work that needs it.
func (s *site) forgetSurvey() {
	s.mutes, s.lacks, s.hasSoughtQueuety = nil, nil, false
	switch {
	case s.parts == nil:
	case s.opening == nil:
		s.parts, s.hasFreshPlan = nil, false
	default:
		s.parts.upkeep.SiteChanged()
		s.parts.mustReadmit.Store(true)
		s.parts.isDoubted.Store(true)
	}
}

// lapsePlan starts no more actions before the next survey, and leaves the events that only look for jobs.
func (n *Network) lapsePlan(s *site) {
	plan := s.parts.lines.Plan()
	if plan.Actions == lines.ByKey {
		plan.Actions = lines.NotRun
	}
	plan.IsPartial, plan.PassedOver = false, n.lookout.Roster.RunnersOf(s.Site)
	s.parts.lines.SetPlan(plan)
	s.parts.upkeep.LetRunnersIn()
	s.hasFreshPlan = false
}

func (n *Network) wantsSurveyWhileClosed(now time.Time, s *site) bool {
	sweepIsDue := (s.isBlind || s.queuetyRefusal != "") && n.config.Lasts && !now.Before(s.sweepAt)
	return sweepIsDue || s.mustBeSurveyed || s.needsCleaning || s.awaitsAdmission(now)
}

func (n *Network) wantsSurvey(now time.Time, s *site) bool {
	plan := s.parts.lines.Plan()
	switch {
	case s.unreadable != "":
		return false
	case s.awaitsTry():
		return n.tryIsDue(now, s) && n.mayBeTried(s)
	case s.parts.isDoubted.Load(), s.mustBeSurveyed, s.needsCleaning, (s.isBlind || s.queuetyRefusal != "") && !s.hasFreshPlan,
		s.isDue(now, jobs.Cron) && plan.Cron == lines.NotRun,
		s.isDue(now, jobs.Actions) && plan.Actions == lines.NotRun,
		s.isDue(now, jobs.Queuety) && !s.parts.hasQueuety(), s.awaitsAdmission(now):
		return true
	}
	// A round also has Action Scheduler clean up.
	return s.hasFreshPlan && s.hasHadActions && now.Sub(s.surveyedAt) >= min(n.config.Housekeeping, planLife)
}

// surveyIfWanted is for an open site. It lets a plan lapse that no survey renews.
func (n *Network) surveyIfWanted(now time.Time, s *site) {
	o := s.opening
	switch {
	case o.isSurveying || !s.isServed():
	case n.wantsSurvey(now, s):
		o.activeAt = now // or it could be closed while it waits
		if o.isSurveying = now.Sub(s.surveyedAt) >= betweenSurveys; o.isSurveying {
			signal(o.surveys)
		}
	case s.hasFreshPlan && !s.hasFreshPlanAt(now):
		n.lapsePlan(s)
	}
}

func (n *Network) keepSurveying(ctx context.Context, s *site, o *opening) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-o.surveys:
			n.survey(ctx, s)
		}
	}
}

// finding is what came of a survey.
type finding struct {
	began time.Time
	// seen is what the lookout has read first, so that a change of plugins during the boot shows as one afterwards.
	seen lookout.Sighting
	// Each error is set only if those before it are not.
	outage, bootError, queuetyRefusal error
}

func (n *Network) survey(ctx context.Context, s *site) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	n.mu.Lock()
	p, question, isTry := s.parts, lookout.Question{Site: s.Site, Events: s.events, AsksPlugins: true}, s.awaitsTry()
	s.hasHadActions, s.needsCleaning, s.opening.cancelSurvey = false, false, cancel
	n.mu.Unlock()

	found := n.makeRound(ctx, p, question, isTry)

	n.mu.Lock()
	defer n.mu.Unlock()
	defer signal(n.changed)
	now := time.Now()
	s.opening.isSurveying, s.opening.activeAt, s.surveyedAt = false, now, now
	s.lookAgain(now)
	switch {
	case ctx.Err() != nil:
	case found.outage != nil:
		s.retryAt = now.Add(firstRetry) // the site is not to blame
	case found.seen.Refusal != nil:
		n.noteReadable(s, found.seen.Refusal)
	case found.bootError != nil:
		isNew := s.failure == ""
		if n.fail(now, s, found.bootError.Error(), now.Sub(found.began)); isNew {
			n.noteFailedSurvey(s)
		}
	default:
		if isTry { // else a child may have met something meanwhile
			n.clear(s)
		}
		n.noteLoadedSurvey()
		n.takeSurvey(s, found)
		n.recount()
	}
}

func (n *Network) makeRound(ctx context.Context, p *parts, question lookout.Question, isTry bool) (found finding) {
	found.began = time.Now()
	look := func() (isRead bool) {
		var seen []lookout.Sighting
		if seen, found.outage = n.lookout.Look(ctx, []lookout.Question{question}); found.outage == nil {
			found.seen = seen[0]
		}
		return found.outage == nil && found.seen.Refusal == nil
	}
	if !look() {
		return found
	}
	p.isDoubted.Store(false)
	if p.refusal = nil; p.mustReadmit.Swap(false) || isTry {
		p.upkeep.Readmit()
	}
	site, err := p.upkeep.Round(ctx)
	switch {
	case ctx.Err() != nil:
	case site != nil:
		found.queuetyRefusal = p.refusal
		p.upkeep.NoteFailure(err)
		n.recoverForFlush(p)
	case look(): // the database has not gone meanwhile, and nor has the site
		found.bootError = err
	}
	return found
}

func (n *Network) takeSurvey(s *site, found finding) {
	if s.queuetyRefusal = ""; found.queuetyRefusal != nil {
		s.queuetyRefusal = "Queuety's jobs cannot be run: " + jobs.CleanText(found.queuetyRefusal.Error(), jobs.MaxErrorText)
	}
	plan, serving := s.parts.lines.Plan(), *s.parts.serving.Load()
	s.hasFreshPlan, s.mustBeSurveyed, s.isBlind = true, false, plan.Actions == lines.BySweep || plan.Cron == lines.BySweep
	for _, source := range s.lacks {
		delete(s.mutes, source)
	}
	s.lacks, s.plugins = nil, found.seen.Plugins
	for _, source := range s.Sources(n.wanted()) {
		optionMeansNothing := source == jobs.Cron && plan.Cron == lines.BySweep
		if serving.Has(source) && !optionMeansNothing {
			continue
		}
		length := lackLasts
		if source == jobs.Queuety && s.queuetyRefusal != "" && n.config.Lasts {
			length = refusalLasts
		}
		s.lacks = append(s.lacks, source)
		delete(s.mutes, source)
		s.mute(source, mute{before: found.began.Truncate(time.Second).Add(time.Second), until: found.began.Add(length)})
	}
}
