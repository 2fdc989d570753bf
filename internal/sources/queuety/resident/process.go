package resident

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/feedback"
)

// exitTime is how long a process has to exit, once its input has ended.
const exitTime = 5 * time.Second

// process is one start of a handler. Only its keeper's goroutine uses it.
type process struct {
	*proc.Process
	config Config
	mark   proc.Mark
	// alive ends as it exits.
	alive          context.Context
	input          *proc.Input
	feed           *proc.Feed
	lines          feedback.Lines
	stdout, stderr *proc.Output
	gauge          gauge
	// hasBegunLine says that it has read the space with which its next job's line begins.
	hasBegunLine bool
	// listener is that of the last job, for a while after its answer. lastJob is zero until it has taken one.
	listener   *feedback.Listener
	lastJob    uint64
	answeredAt time.Time
}

func start(config Config) (_ *process, err error) {
	p := &process{config: config, mark: proc.NewMark()}
	defer func() {
		if err != nil {
			p.closePipes()
		}
	}()
	var errs [4]error
	log := config.Log.With("handler", config.Name)
	p.input, errs[0] = proc.NewInput()
	p.stdout, errs[1] = proc.NewOutput("stdout", log)
	p.stderr, errs[2] = proc.NewOutput("stderr", log)
	p.feed, errs[3] = proc.NewFeed()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	p.creditNoJob()
	files := []*os.File{p.input.Reader, p.stdout.Writer, p.stderr.Writer, p.feed.Writer}
	p.Process, err = proc.Start(proc.Command{Args: []string{config.Path}, Env: environment(len(files) - 1), Files: files, Mark: p.mark})
	if err != nil {
		return nil, err
	}
	_ = p.input.Reader.Close()
	var exited context.CancelFunc
	p.alive, exited = context.WithCancel(context.Background())
	go func() {
		<-p.Exited()
		exited()
	}()
	p.lines, p.gauge = feedback.NewLines(p.feed), newGauge(p.Process)
	return p, nil
}

// environment keeps Python from holding a job's output back until a later job's fills its buffer.
func environment(feedFD int) []string {
	variables := feedback.Environment(feedFD)
	if _, isSet := os.LookupEnv("PYTHONUNBUFFERED"); !isSet {
		variables = append(variables, "PYTHONUNBUFFERED=1")
	}
	return variables
}

// whileAlive is ctx, and also ends as the process exits.
func (p *process) whileAlive(ctx context.Context) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	stop := context.AfterFunc(p.alive, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// beginLine returns once the process waits for a job. It sends the space with which that job's line begins, and sees it read.
// So a handler needs no word for being ready, and whatever it has written until then cannot be about that job.
func (p *process) beginLine(ctx context.Context, patience time.Duration) error {
	if p.hasBegunLine {
		return nil
	}
	timed, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	waiting, release := p.whileAlive(timed)
	defer release()
	if p.input.Write(waiting, []byte(" ")) == 0 {
		<-waiting.Done() // it is about to exit, as a rule
	}
	if p.hasBegunLine = p.input.AwaitRead(waiting); !p.hasBegunLine {
		return p.unlessExited(fmt.Errorf("it has not read its standard input for %s", patience))
	}
	cancel()
	return p.idle(timed) // which has ended, so this hears only what is there
}

// idle hears the process until ctx ends. It fails if that is no longer fit for a job.
func (p *process) idle(ctx context.Context) error {
	answer, err := p.awaitAnswer(ctx)
	if answer != nil {
		err = errUnasked
	}
	return p.unlessExited(err)
}

var errUnasked = errors.New("it has answered twice, or without a job")

// awaitAnswer hears at least what has been written so far.
func (p *process) awaitAnswer(ctx context.Context) (answer *feedback.Answer, err error) {
	ctx, release := p.whileAlive(ctx)
	defer release()
	defer p.feed.Resume()
	proc.Interruptibly(ctx, p.feed.End, func() { answer, err = p.listener.AwaitAnswer(p.lines) })
	return answer, err
}

// errExited is the error of a process that has.
var errExited = errors.New("it has exited")

func (p *process) unlessExited(err error) error {
	if p.alive.Err() != nil {
		return fmt.Errorf("%w (%s)", errExited, p.Ending())
	}
	return err
}

// credit puts what follows under the listener's job.
func (p *process) credit(listener *feedback.Listener) {
	for _, output := range []*proc.Output{p.stdout, p.stderr} {
		output.Flush()
		output.Begin(listener.Job.ID)
	}
	p.listener = listener
}

func (p *process) creditNoJob() {
	noJob := &jobs.Job{Candidate: jobs.Candidate{Handler: p.config.Name}}
	p.credit(&feedback.Listener{Job: noJob, Log: p.config.Log, Level: p.config.Level, KeepProgress: func([]byte) {}})
}

// lastWords is the end of its standard error, which as a rule says why it has exited.
func (p *process) lastWords() string {
	complaint := p.stderr.Flush()
	return jobs.CleanText(complaint[max(len(complaint)-longestComplaint, 0):], longestComplaint)
}

const longestComplaint = 2000

// letExit ends its input, and gives it time to flush what it has.
func (p *process) letExit() {
	p.creditNoJob()
	if p.hasBegunLine {
		p.stderr.Hold()
	}
	p.input.Close()
	ctx, cancel := context.WithTimeout(context.Background(), exitTime)
	defer cancel()
	for ctx.Err() == nil && p.alive.Err() == nil {
		_ = p.idle(ctx) // what it logs is still heard
	}
	switch {
	case p.alive.Err() == nil:
		p.config.Log.Warn("a resident handler has not exited at the end of its input, and is killed", "handler", p.config.Name, "after", exitTime.String())
	case p.hasBegunLine && !p.Succeeded():
		// It has had no job, so its input has ended in a blank line. That it could not parse this is nobody's concern.
		p.stderr.Close()
	}
}

// kill returns once the process is dead, with all that it has started.
func (p *process) kill() {
	p.KillGroup()
	proc.KillMarked(p.mark)
	<-p.alive.Done()
}

// close follows kill.
func (p *process) close() {
	p.creditNoJob()
	p.gauge.meter.Close()
	p.closePipes()
}

func (p *process) closePipes() {
	for _, output := range []*proc.Output{p.stdout, p.stderr} {
		if output != nil {
			output.Close()
		}
	}
	if p.input != nil {
		p.input.Close()
	}
	p.feed.Close()
}
