package runners

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/feedback"
)

// programRun is an executable that has ended, and all that it has said.
type programRun struct {
	process *proc.Process
	// cause is that of the job's context, if that ended first.
	cause error
	output
	verdict feedback.Verdict
}

// runProgram fails only if the program did not start. When the task's context ends, so do the program and its process group.
func runProgram(task Task, log *slog.Logger) (*programRun, error) {
	input, err := proc.MemoryFile("payload", jobs.AsDispatched(task.Job.Payload)) // so a program that never reads it blocks nobody
	if err != nil {
		return nil, fmt.Errorf("hand over the payload: %w", err)
	}
	defer func() { _ = input.Close() }()
	files := []*os.File{input}
	var outputs []*proc.Output
	for _, stream := range []string{"stdout", "stderr"} {
		pipe, err := proc.NewOutput(stream, log)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		pipe.Begin(task.Job.ID)
		outputs, files = append(outputs, pipe), append(files, pipe.Writer)
	}
	feed, err := proc.NewFeed()
	if err != nil {
		return nil, err
	}
	defer feed.Close()
	variables := environment(task, len(files))
	process, err := proc.Start(proc.Command{Args: []string{task.Handler.Path}, Env: variables, Files: append(files, feed.Writer)})
	if err != nil {
		return nil, err
	}
	verdict := make(chan feedback.Verdict, 1)
	go func() { verdict <- task.Listener.ReadLines(feed) }()

	ran := &programRun{process: process}
	select {
	case <-process.Exited():
	case <-task.Run.Done():
		ran.cause = context.Cause(task.Run)
	}
	process.KillGroup()
	<-process.Exited()
	feed.End()
	ran.printed, ran.complaint, ran.verdict = outputs[0].Flush(), outputs[1].Flush(), <-verdict
	return ran, nil
}

func environment(task Task, feedFD int) []string {
	job := task.Job
	variables := []string{
		"QUEUETY_JOB_ID=" + strconv.FormatUint(job.ID, 10),
		"QUEUETY_JOB_ATTEMPT=" + strconv.Itoa(job.Attempt),
		"QUEUETY_JOB_MAX_ATTEMPTS=" + strconv.Itoa(task.Policy.MaxAttempts),
		"QUEUETY_JOB_QUEUE=" + job.Queue,
	}
	if deadline, has := task.Run.EndsAt(); has {
		variables = append(variables, "QUEUETY_JOB_DEADLINE="+strconv.FormatInt(deadline.Unix(), 10))
	}
	if job.Site.IsInNetwork() {
		variables = append(variables, "QUEUETY_JOB_SITE_ID="+strconv.FormatUint(job.Site.ID, 10), "QUEUETY_JOB_SITE_URL="+job.Site.URL)
	}
	return append(variables, feedback.Environment(feedFD)...)
}
