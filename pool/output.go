package pool

import (
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// creditOutput puts what a Go handler prints under its job. The child sends its report before it starts
// the handler, and Done after, but the pipe and the socket are read apart; see also send.
func (cp *childProcess) creditOutput(message *wire.Up) {
	report := message.Report
	answered := report != nil && report.Answer != nil
	switch {
	case message.Done != nil:
		cp.creditBundle()
		if printed := cp.output.Flush(); message.Done.Failed {
			cp.printed.Store(new(jobs.EndOfOutput(printed)))
		}
		cp.output.Begin(0)
	case message.Alone != nil:
		cp.creditBundle()
		cp.output.Begin(message.Alone.Job.ID)
	case answered && len(report.Answer.Bundled) > 0:
		cp.holdsBundleOutput = true
	case answered && report.Answer.Claims():
		cp.output.Begin(report.Answer.Job.ID)
	case answered || message.Leaving != "":
		cp.output.Begin(0)
	}
}

// creditBundle divides what has been held in the pipe during a bundle. What is left there is the last job's.
func (cp *childProcess) creditBundle() {
	wasHeld := cp.holdsBundleOutput
	cp.holdsBundleOutput = false
	if !wasHeld || cp.output.Unread() == 0 {
		return
	}
	var credited int
	for _, entry := range cp.journal.Entries() {
		if startsJob := entry.Result == nil; startsJob {
			cp.output.PassOn(entry.Printed-credited, entry.JobID)
			credited = entry.Printed
		}
	}
}
