package wordpress

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/attempt"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
)

// testLease has its first renewal after any outage here has ended.
const testLease = jobs.Lease(4 * time.Second)

var errAway = errors.New("the database is away")

// site is the database and the PHP of one job, with their faults.
type site struct {
	t *testing.T
	// status is the action's, and isScheduled says that the event is in the option.
	status      string
	isScheduled bool
	note        *jobs.Failure

	awayUntil, metOutageAt time.Time
	// failedBoots and deaths are how many of the next boots and calls go wrong.
	failedBoots, deaths int
	statements, calls   int
}

func (s *site) statement() error {
	s.statements++
	if time.Now().Before(s.awayUntil) {
		s.metOutageAt = time.Now()
		return errAway
	}
	return nil
}

func (s *site) Owner() uint64                          { return 1 }
func (s *site) Pool() uint64                           { return 2 }
func (s *site) ActionClaim() uint64                    { return 3 }
func (s *site) TurnLock() string                       { return "turn" }
func (s *site) LockName() string                       { return "lock" }
func (s *site) MetOutageSince(then time.Time) bool     { return !s.metOutageAt.Before(then) }
func (s *site) Renew() error                           { return s.statement() }
func (s *site) KillOwnQueries() error                  { return s.statement() }
func (s *site) KillConnectionsOf(uint64) (bool, error) { return false, s.statement() }
func (s *site) ActionStatus() (string, error)          { return s.status, s.statement() }
func (s *site) EventIsScheduled() (bool, error)        { return s.isScheduled, s.statement() }

func (s *site) Tries() (int, string, error) { return 1, "", s.statement() }

func (s *site) PlanRetry(time.Time) (hookjob.EventKey, []byte, error) {
	return hookjob.EventKey{}, nil, s.statement()
}

func (s *site) UndoActionStart() error {
	err := s.statement()
	if err == nil && s.status == actions.InProgress {
		s.status = actions.Pending
	}
	return err
}

func (s *site) NoteFailure(failure jobs.Failure) error {
	err := s.statement()
	if err == nil {
		s.note = &failure
	}
	return err
}

func (s *site) boot(context.Context) (Caller, error) {
	if s.failedBoots > 0 {
		s.failedBoots--
		return nil, errors.New("the site does not load")
	}
	return s.call, nil
}

func (s *site) call(_ context.Context, sent php.Request) (*Reply, error) {
	s.calls++
	if s.deaths > 0 {
		s.deaths--
		return nil, &jobs.Failure{Class: jobs.ClassCrash, Message: "a listener has killed PHP"}
	}
	switch op := sent.Header.(*Request).Op; {
	case op == OpPutBack:
		s.isScheduled = true
	case op != opBury && op != opComplete:
		s.t.Errorf("Finish has asked for %q", op)
	case op == opBury && (s.status == actions.Pending || s.status == actions.InProgress):
		s.status = actions.Failed
	case op == opComplete && s.status == actions.InProgress:
		s.status = actions.Complete
	}
	return &Reply{}, nil
}

// finish is one holder's Finish.
func (s *site) finish(of jobs.Source, terms hookjob.Terms, ending Ending) jobs.Result {
	config := &attempt.Config{
		Lease: testLease, Log: slog.New(slog.DiscardHandler),
		Alive: func(time.Duration) {}, Failed: func(error) {}, GivesUp: func(error, time.Time) bool { return false },
	}
	a := config.Begin(context.Background(), s, &jobs.Job{Candidate: jobs.Candidate{Source: of, ID: 7}}, time.Now())
	defer a.End()
	result, err := (&Job{Attempt: a, Session: s, Host: s.boot, Terms: terms}).Finish(ending)
	if err != nil {
		s.t.Fatal(err)
	}
	return result
}

// settle is finish by one holder after another, for as long as the claim is handed over.
func (s *site) settle(of jobs.Source, terms hookjob.Terms, ending Ending) jobs.Result {
	result := s.finish(of, terms, ending)
	for result.HandOver != 0 {
		if s.note == nil {
			s.t.Fatal("the claim is handed over with no note of how the job has ended")
		}
		result = s.finish(of, hookjob.Terms{}, EndingOf(AsNoted(s.note)))
	}
	return result
}

// withFaults runs a test on sites with every mix of an outage, boots that fail and processes that die.
func withFaults(t *testing.T, name string, test func(t *testing.T, s *site)) {
	for mix := range 2 * 3 * maxTries {
		outage, failedBoots, deaths := time.Duration(mix%2)*600*time.Millisecond, mix/2%3, mix/6
		t.Run(fmt.Sprintf("%s, away for %s, %d failed boots, %d deaths", name, outage, failedBoots, deaths), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				test(t, &site{t: t, awayUntil: time.Now().Add(outage), failedBoots: failedBoots, deaths: deaths})
			})
		})
	}
}

func crash() *jobs.Failure { return &jobs.Failure{Class: jobs.ClassCrash, Message: "PHP died"} }

func TestActionThatHasBegunEndsAndIsNeverFreed(t *testing.T) {
	rolledBack := php.Condition{RolledBack: true}
	for name, test := range map[string]struct {
		status string
		ending Ending
		want   string
	}{
		"died":                          {actions.InProgress, Ending{Failure: crash()}, actions.Failed},
		"was ended by the pool":         {actions.InProgress, Ending{Cut: "the pool stops"}, actions.Failed},
		"was cancelled":                 {actions.InProgress, Ending{Failure: jobs.Cancellation()}, actions.Failed},
		"threw":                         {actions.Failed, Ending{Reply: &Reply{Error: "no"}}, actions.Failed},
		"threw, unwritten":              {actions.InProgress, Ending{Reply: &Reply{Error: "no", Escaped: "gone away"}}, actions.Failed},
		"left a transaction":            {actions.InProgress, Ending{Reply: &Reply{Returned: true, Condition: rolledBack}}, actions.Failed},
		"returned":                      {actions.Complete, Ending{Reply: &Reply{Returned: true, Completed: true}}, actions.Complete},
		"returned, unwritten":           {actions.InProgress, Ending{Reply: &Reply{Returned: true}}, actions.Complete},
		"returned, with no next run":    {actions.Complete, Ending{Reply: &Reply{Returned: true, Unrepeated: "full"}}, actions.Complete},
		"returned to a holder now dead": {actions.InProgress, EndingOf(jobs.Ending{Result: &jobs.Result{Outcome: jobs.Completed}}), actions.Complete},
		"died once it was complete":     {actions.Complete, Ending{Failure: crash()}, actions.Complete},
	} {
		withFaults(t, name, func(t *testing.T, s *site) {
			s.status = test.status
			result := s.settle(names.Actions, hookjob.Terms{}, test.ending)
			wantOutcome := map[string]jobs.Outcome{actions.Complete: jobs.Completed, actions.Failed: jobs.Buried}[test.want]
			if s.status != test.want || result.Outcome != wantOutcome {
				t.Errorf("it is %s and accounted as %s, want %s", s.status, result.Outcome, test.want)
			}
		})
	}
}

func TestActionThatHasNotBegunFailsOnlyByItsOwnFaultOnItsLastTry(t *testing.T) {
	dropped := php.Condition{Dropped: true}
	for name, test := range map[string]struct {
		status    string
		ending    Ending
		isToBlame bool
	}{
		"was given to no process":     {actions.Pending, notRun(), false},
		"was ended by the pool":       {actions.Pending, Ending{Cut: "the pool stops"}, false},
		"lost its connection":         {actions.InProgress, Ending{Reply: &Reply{Unbegun: true, Error: "gone away", Condition: dropped}}, false},
		"was claimed by a dead child": {actions.Pending, EndingOf(jobs.Ending{Result: &jobs.Result{Outcome: jobs.Unstarted}}), false},
		"died":                        {actions.Pending, Ending{Failure: crash()}, true},
		"died as it was marked":       {actions.InProgress, Ending{Failure: crash(), diedUnbegun: true}, true},
		"had a listener that threw":   {actions.Pending, Ending{Reply: &Reply{Escaped: "no"}}, true},
	} {
		for _, isLastTry := range []bool{false, true} {
			withFaults(t, fmt.Sprintf("%s, last try %t", name, isLastTry), func(t *testing.T, s *site) {
				s.status = test.status
				isBlamed := test.isToBlame && !time.Now().Before(s.awayUntil)
				result := s.settle(names.Actions, hookjob.Terms{LastTry: isLastTry}, test.ending)
				switch wasHandedOver := s.note != nil && s.calls == 0; {
				case !isBlamed || !isLastTry:
					if s.status != actions.Pending || result.Outcome != jobs.Unstarted || (result.Error != "") != isBlamed {
						t.Errorf("it is %s, with the result %+v", s.status, result)
					}
				case wasHandedOver: // the next holder knows of no last try, and the next offer is one again
					if s.status != actions.Pending || result.Error == "" {
						t.Errorf("it is %s, with the result %+v", s.status, result)
					}
				case s.status != actions.Failed || result.Outcome != jobs.Buried:
					t.Errorf("on its last try it is %s, with the result %+v", s.status, result)
				}
			})
		}
	}
}

func TestEventIsScheduledAgainOnlyIfItHasNotBegun(t *testing.T) {
	for name, test := range map[string]struct {
		ending Ending
		want   jobs.Outcome
	}{
		"returned":              {Ending{Reply: &Reply{Found: true, Returned: true}}, jobs.Completed},
		"threw":                 {Ending{Reply: &Reply{Found: true, Error: "no"}}, jobs.Buried},
		"left a transaction":    {Ending{Reply: &Reply{Found: true, Returned: true, Condition: php.Condition{RolledBack: true}}}, jobs.Buried},
		"died":                  {Ending{Failure: crash()}, jobs.Buried},
		"was ended by the pool": {Ending{Cut: "the pool stops"}, jobs.Buried},
		"had gone already":      {Ending{Reply: &Reply{}}, jobs.Unstarted},
	} {
		withFaults(t, name, func(t *testing.T, s *site) {
			if result := s.settle(names.Cron, hookjob.Terms{}, test.ending); result.Outcome != test.want || s.isScheduled {
				t.Errorf("it is %s, want %s; scheduled again: %t", result.Outcome, test.want, s.isScheduled)
			}
		})
	}
	withFaults(t, "died before it was taken", func(t *testing.T, s *site) {
		s.isScheduled = true
		if result := s.settle(names.Cron, hookjob.Terms{}, Ending{Failure: crash()}); result.Outcome != jobs.Unstarted || s.calls > 0 {
			t.Errorf("it is %s after %d calls", result.Outcome, s.calls)
		}
	})
	withFaults(t, "died as it was taken", func(t *testing.T, s *site) {
		want := jobs.Unstarted
		if s.failedBoots+s.deaths > 0 {
			want = jobs.Buried // it is lost, and that must show
		}
		result := s.settle(names.Cron, hookjob.Terms{}, Ending{Failure: crash(), diedUnbegun: true})
		if result.Outcome != want || s.isScheduled != (want == jobs.Unstarted) {
			t.Errorf("it is %s, want %s; scheduled again: %t", result.Outcome, want, s.isScheduled)
		}
	})
}

func TestJobThatHasCompletedCostsNoStatement(t *testing.T) {
	for _, of := range []jobs.Source{names.Actions, names.Cron} {
		s := &site{t: t, status: actions.Complete}
		reply := &Reply{Found: true, Returned: true, Completed: true, Condition: php.Condition{Committed: true}}
		if result := s.finish(of, hookjob.Terms{}, Ending{Reply: reply}); result.Outcome != jobs.Completed || s.statements+s.calls > 0 {
			t.Errorf("%s: it is %s after %d statements and %d calls", of, result.Outcome, s.statements, s.calls)
		}
	}
}

func TestConclusionThatKillsEveryProcessIsGivenUp(t *testing.T) {
	s := &site{t: t, status: actions.InProgress, deaths: 100}
	if result := s.finish(names.Actions, hookjob.Terms{}, Ending{Failure: crash()}); result.Outcome != jobs.Buried || s.calls != 3 {
		t.Errorf("it is %s after %d calls", result.Outcome, s.calls)
	}
}
