package doctor

import (
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// checkChild runs the worker program outside a pool, where one that calls worker.Main says so and exits.
func (e *Exam) checkChild(site *sites.Site) {
	path, err := discovery.FindChild(e.Settings, site)
	var said string
	if err == nil {
		said, err = run(path)
	}
	mismatch := wire.Match(wire.Current, wire.ProtocolIn(said))
	switch {
	case err != nil:
		e.note("child", Fail, "%v", err)
	case !strings.Contains(said, "worker of queuety-pool"):
		e.note("child", Fail, "%s does not answer as a worker; build it with worker.Main", path)
	case mismatch != nil:
		e.note("child", Fail, "%s: %v", path, mismatch)
	default:
		e.note("child", OK, "%s", path)
	}
}

func run(path string) (string, error) {
	output, err := proc.NewOutput("child", slog.New(slog.DiscardHandler))
	if err != nil {
		return "", err
	}
	defer output.Close()
	process, err := proc.Start(proc.Command{Args: []string{path}, Env: os.Environ(), Files: []*os.File{nil, output.Writer, output.Writer}})
	if err != nil {
		return "", err
	}
	select {
	case <-process.Exited():
	case <-time.After(10 * time.Second):
	}
	process.KillGroup()
	return output.Flush(), nil
}
