package console

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/pages"
	"github.com/queuety-pool/queuety-pool/internal/source"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// shownPayload is the most bytes of one that a page has.
const shownPayload = 64 << 10

// jobDetail is all that a job's page shows.
type jobDetail struct {
	report.Inspection
	report.Place
	PayloadSize int64
	Workflow    *report.Workflow
	Batch       *report.Batch
	// Of is its source.
	Of        report.Description
	canChange bool
	// WhyNoRetry is set for a job that has ended and that a retry would refuse.
	WhyNoRetry error
	// Series is that of its handler, if there is just one.
	Series *operator.Series
	Paused []operator.PlacedPause
	// RunBy is set while it runs.
	RunBy *pages.RunningJob
}

type jobView struct {
	ID uint64
	// Found has one for each source that was asked and has that id.
	Found pages.Answer[[]*jobDetail]
}

// Job is nil unless exactly one was found.
func (view *jobView) Job() *jobDetail {
	if len(view.Found.Value) != 1 {
		return nil
	}
	return view.Found.Value[0]
}

func (c *Console) job(v *visit) error {
	sources := operator.Sources.Sources()
	if name := v.Query.Get("source"); name != "" {
		source, err := parseSource(name)
		if err != nil {
			return err
		}
		sources = jobs.Sources{source}
	}
	id, err := strconv.ParseUint(strings.TrimPrefix(v.Query.Get("id"), "#"), 10, 64)
	if err != nil {
		return complain(http.StatusBadRequest, "The job's id is %.80q: want a whole number.", v.Query.Get("id"))
	}
	if v.IsNetwork() && v.Site == nil {
		return complain(http.StatusBadRequest, "Each site has ids of its own, so choose a site first.")
	}
	view := &jobView{ID: id}
	fetch(v, &view.Found, fmt.Sprint("job ", sources.Names(), id), func(ctx context.Context, scope operator.Scope) (found []*jobDetail, err error) {
		for _, source := range sources {
			job, err := readJob(ctx, scope.Only(source), id)
			if err != nil {
				return nil, err
			}
			if job != nil {
				found = append(found, job)
			}
		}
		return found, nil
	})
	v.reading.Wait()
	status := http.StatusOK
	if view.Found.IsKnown && len(view.Found.Value) == 0 {
		status = http.StatusNotFound
	}
	v.IsLive = true
	v.send(status, "job", fmt.Sprint("Job ", id), view)
	return nil
}

// readJob takes the scope of one source of one site.
func readJob(ctx context.Context, scope operator.Scope, id uint64) (job *jobDetail, err error) {
	if len(scope.Sites) == 0 {
		return nil, nil
	}
	site := scope.Sites[0]
	_, refusal := scope.Changer()
	job = &jobDetail{Place: site.Place(), Of: operator.Sources.Of(site.Sources[0]), canChange: refusal == nil}
	job.Inspection, err = scope.Inspect(ctx, id)
	if _, isGone := errors.AsType[report.UnknownJob](err); isGone {
		return nil, nil
	}
	if err == nil {
		err = errors.Join(job.readRelated(ctx, scope), job.readSurroundings(ctx, scope))
	}
	job.PayloadSize = int64(len(job.Payload))
	job.Payload = job.Payload[:min(len(job.Payload), 12*shownPayload)] // an escape takes up to twelve bytes
	job.Payload, job.ReadablePayload = readablePayload(job.Readable()), ""
	return job, err
}

func (j *jobDetail) readSurroundings(ctx context.Context, scope operator.Scope) (err error) {
	j.Paused, err = scope.PausedHandlers(ctx)
	if err != nil {
		return err
	}
	series, err := scope.Recurring(ctx, []string{j.Handler})
	if len(series) == 1 {
		j.Series = &series[0]
	}
	switch {
	case err != nil:
	case j.Status == report.Processing:
		var running []pages.RunningJob
		running, err = readRunning(ctx, scope)
		if at := slices.IndexFunc(running, func(other pages.RunningJob) bool { return other.ID == j.ID }); at >= 0 {
			j.RunBy = &running[at]
		}
	case j.Status != report.Pending && j.canChange:
		var tried report.Changed
		tried, err = tryRetry(ctx, scope, j.Of.Source, []uint64{j.ID}, false)
		j.WhyNoRetry = errors.Join(tried.Refused...)
	}
	return err
}

// GroupName is that of an action, or empty.
func (j *jobDetail) GroupName() string { return *cmp.Or(j.ActionGroup, new("")) }

func (j *jobDetail) readRelated(ctx context.Context, scope operator.Scope) error {
	if j.WorkflowID == nil && j.BatchID == nil {
		return nil
	}
	reports, err := operator.As[source.WorkflowReports](scope, "be shown with their workflows and batches")
	if err == nil && j.WorkflowID != nil {
		j.Workflow, err = reports.Workflow(ctx, *j.WorkflowID)
	}
	if err == nil && j.BatchID != nil {
		j.Batch, err = reports.Batch(ctx, *j.BatchID)
	}
	return err
}

func readablePayload(payload string) string {
	var indented bytes.Buffer
	if len(payload) <= shownPayload && json.Indent(&indented, []byte(payload), "", "  ") == nil {
		payload = indented.String()
	}
	return strings.Clone(jobs.CleanText(payload, shownPayload))
}

// Key names it to a confirmation.
func (j *jobDetail) Key() string { return fmt.Sprintf("%d.%s.%d", j.SiteID, j.Source, j.ID) }

// Verbs is those that have a meaning for it now.
func (j *jobDetail) Verbs() []report.Verb {
	switch {
	case !j.canChange:
		return nil
	case j.Status == report.Processing:
		return []report.Verb{report.Cancel}
	case j.Status == report.Pending && j.AvailableAt > report.DateTime(time.Now()):
		return []report.Verb{report.Run, report.Cancel, report.Delete}
	case j.Status == report.Pending:
		return []report.Verb{report.Cancel, report.Delete}
	case j.WhyNoRetry != nil:
		return []report.Verb{report.Delete}
	}
	return []report.Verb{report.Retry, report.Delete}
}

// IsStep reports whether it belongs to that step of its workflow.
func (j *jobDetail) IsStep(index int) bool { return j.StepIndex != nil && *j.StepIndex == int64(index) }

// Progress is what its last heartbeat said.
func (j *jobDetail) Progress() []byte {
	if j.Heartbeat == nil {
		return nil
	}
	return []byte(*j.Heartbeat)
}
