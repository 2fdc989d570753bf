package console

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// This file has the pages that find jobs by a filter.

const (
	jobsPerPage = 50
	// searchTime leaves a page the time to be drawn. A search that needs more goes on from a link.
	searchTime = 700 * time.Millisecond
)

type jobList struct {
	Found pages.Answer[operator.Found]
	// Complaint is what is wrong with the filter, which is shown again to be mended.
	Complaint string
	// Verbs is those that could be meant for all that match.
	Verbs []report.Verb
}

// Next is the value of from for the next page, or empty.
func (l *jobList) Next() string {
	if l.Found.Value.Next == nil {
		return ""
	}
	return writeCursor(*l.Found.Value.Next)
}

func (c *Console) jobs(v *visit) error {
	list := &jobList{}
	s, err := v.search()
	var from operator.Cursor
	if text := v.Query.Get("from"); text != "" && err == nil {
		from, err = parseCursor(text)
	}
	if err != nil {
		list.Complaint = err.Error()
		v.send(http.StatusBadRequest, "jobs", "Jobs", list)
		return nil
	}
	list.Verbs = slices.DeleteFunc(slices.Clone(verbs), func(verb report.Verb) bool {
		// Run is offered only to someone who has asked for the pending jobs, since those include the next run of every series.
		return (verb == report.Run && !slices.Equal(s.Statuses, []string{report.Pending})) || !slices.ContainsFunc(verb.StatusesInBulk(), s.Allows)
	})
	fetch(v, &list.Found, "jobs "+writeCursor(from)+s.key(), func(ctx context.Context, scope operator.Scope) (operator.Found, error) {
		return s.narrow(scope).Search(ctx, s.Filter, from, jobsPerPage, searchTime)
	})
	return v.showLive("jobs", "Jobs", list)
}

type failureList struct {
	Failures  pages.Answer[operator.Failures]
	Complaint string
}

// mostGroupsShown keeps the page short where every error is different.
const mostGroupsShown = 100

// Groups is the first of them.
func (l *failureList) Groups() []report.FailureGroup {
	return l.Failures.Value.Groups[:min(len(l.Failures.Value.Groups), mostGroupsShown)]
}

// ToGroup is the link to a page about the jobs of a group, with further pairs.
func (v *visit) ToGroup(page string, group report.FailureGroup, pairs ...any) string {
	return v.Keeping(page, append(pairs, "status", group.Status, "source", group.Source, "handler", exactly(group.Handler), "shape", group.Shape)...)
}

func (c *Console) failures(v *visit) error {
	list := &failureList{}
	s, err := v.search()
	if err != nil {
		list.Complaint = err.Error()
		v.send(http.StatusBadRequest, "failures", "Failures", list)
		return nil
	}
	fetch(v, &list.Failures, "failures"+s.key(), func(ctx context.Context, scope operator.Scope) (operator.Failures, error) {
		return s.narrow(scope).Failures(ctx, s.Filter)
	})
	return v.showLive("failures", "Failures", list)
}
