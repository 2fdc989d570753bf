package operator

import (
	"context"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// mostQueues bounds the queues that are looked at on each site.
const mostQueues = 1000

// Unserved returns a row without counts for each queue that has any job, and no pool that is alive.
// Those in served are taken to have one, and a queue of a network's pool is served on every site.
func (s Scope) Unserved(ctx context.Context, served []string) ([]report.QueueStatus, error) {
	if s.IsNetwork() {
		ofNetwork, err := servedQueues(ctx, s.DB, func(m Machine) bool { return m.Facts().Sites != nil })
		if err != nil {
			return nil, err
		}
		served = append(ofNetwork, served...)
	}
	return gather(s, func(p part) ([]report.QueueStatus, error) { return p.unserved(ctx, served) })
}

func (p part) unserved(ctx context.Context, served []string) (rows []report.QueueStatus, err error) {
	reports, hasQueues := p.reports().(source.QueueReports)
	if !hasQueues {
		return nil, nil
	}
	queues, err := reports.Queues(ctx, mostQueues)
	queues = without(queues, served)
	if err != nil || len(queues) == 0 {
		return nil, err
	}
	byOthers, err := servedQueues(ctx, p.DB, func(Machine) bool { return true })
	for _, queue := range without(queues, byOthers) {
		rows = append(rows, report.QueueStatus{Source: p.Source.Name(), Queue: queue})
	}
	return rows, err
}

// UnservedBacklog returns the backlog of those of the Unserved queues that have claimable jobs.
func (s Scope) UnservedBacklog(ctx context.Context, served []string) (waiting []report.QueueStatus, err error) {
	unserved, err := s.Unserved(ctx, served)
	if err != nil {
		return nil, err
	}
	type sourceOfSite struct {
		site   uint64
		source string
	}
	queuesOf := map[sourceOfSite][]string{}
	for _, q := range unserved {
		key := sourceOfSite{q.SiteID, q.Source}
		queuesOf[key] = append(queuesOf[key], q.Queue)
	}
	for _, p := range s.parts() {
		queues := queuesOf[sourceOfSite{p.Place.SiteID, p.Source.Name()}]
		if len(queues) == 0 {
			continue
		}
		p.LacksClaims = true // no pool need ever have made its tables, and none has these jobs
		backlog, err := p.backlog(ctx, queues)
		if err := p.explain(err); err != nil {
			return nil, err
		}
		waiting = append(waiting, backlog...)
	}
	return report.SumQueues(slices.DeleteFunc(waiting, func(q report.QueueStatus) bool { return q.Claimable == 0 })), nil
}

// servedQueues is those of the machines in the database's own table that pass the test.
func servedQueues(ctx context.Context, db *client.DB, passes func(Machine) bool) (queues []string, err error) {
	fleet, err := readFleet(ctx, db, []string{db.Tables.PoolPrefix}, "TRUE")
	for _, m := range fleet.Machines {
		if m.Serves() && passes(m) {
			queues = append(queues, strings.Split(m.Queues, ",")...)
		}
	}
	return queues, err
}

func without(queues, others []string) []string {
	isOther := map[string]bool{}
	for _, other := range others {
		isOther[jobs.Fold(other)] = true
	}
	return slices.DeleteFunc(queues, func(queue string) bool { return isOther[jobs.Fold(queue)] })
}
