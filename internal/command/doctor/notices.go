package doctor

import (
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/parent"
)

// checkNotices sends nothing, which is notify-test's to do.
func (e *Exam) checkNotices() {
	const check = "notices"
	var receivers []string
	for _, receiver := range e.Settings.Notify {
		receivers = append(receivers, receiver.String())
	}
	switch err := parent.CheckMail(e.Settings); {
	case err != nil:
		e.note(check, Warn, "%v", err)
	case len(receivers) == 0:
		e.note(check, OK, "nobody is told when a job fails or is late; give --notify for that")
	default:
		e.note(check, OK, "sent by %s; `queuety-pool notify-test` tries that", strings.Join(receivers, ", and by "))
	}
}
