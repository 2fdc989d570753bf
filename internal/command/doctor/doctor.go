// Package doctor checks whether a pool could run here, and says what to do where it could not.
package doctor

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/linux/memory"
	"github.com/queuety-pool/queuety-pool/internal/linux/proc"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// The results of a check.
const (
	OK   = "ok"
	Warn = "warn"
	Fail = "fail"
)

// Finding is the result of one check.
type Finding struct {
	Check  string `json:"check"`
	Result string `json:"result"`
	Detail string `json:"detail"`
}

// Exam is what was found, under the settings that were in effect.
type Exam struct {
	Settings *settings.Settings
	Findings []Finding
}

func (e *Exam) note(check, result, format string, args ...any) {
	e.Findings = append(e.Findings, Finding{check, result, fmt.Sprintf(format, args...)})
}

// Examine runs every check that those before it leave possible. It changes nothing.
func Examine(ctx context.Context, inputs settings.Inputs, s *settings.Settings, log *slog.Logger) *Exam {
	e := &Exam{Settings: s}
	found, err := discovery.FindSite(s)
	if err != nil {
		e.note("site", Fail, "%v", err)
		return e
	}
	site := found.Site
	if len(found.Files) > 0 {
		e.note("wp-cli", OK, "read %s", strings.Join(found.Files, ", then "))
	}
	for _, warning := range found.Warnings {
		e.note("wp-cli", Warn, "%s", warning)
	}
	var heap int64
	if target, err := discovery.Discover(ctx, inputs, site, log); err != nil && site != nil {
		e.note("site", Fail, "%v; mend that, then run doctor again", err)
	} else if err != nil {
		e.note("database", Fail, "%v", err)
	} else {
		defer target.Store.Close()
		e.Settings = target.Settings
		if e.checkSite(target); site != nil {
			heap = target.Hello.Heap
		}
		e.checkDatabase(ctx, target)
	}
	e.checkChild(site)
	e.checkMemory(site != nil, heap)
	e.checkSystemLimits()
	return e
}

func (e *Exam) checkSite(t *discovery.Target) {
	if t.Site == nil {
		e.note("site", OK, "none: PHP jobs fail, and workflows and batches are left alone; give --path if there are any")
		return
	}
	loads := fmt.Sprintf("%s%s loads Queuety %s on PHP %s", t.Site.Path, t.Site.Bootstrap, t.Plugin.Version, t.Hello.PHPVersion)
	if t.Hello.SiteInNetwork != "" {
		loads += ", for the network's site " + t.Hello.SiteInNetwork
	}
	if t.Site.User != "" {
		loads += ", as the user " + t.Site.User
	}
	e.note("site", OK, "%s", loads)
	if t.SharesQueueWithCron() {
		e.note("wp-cron", Warn, "%s", discovery.CronTakesJobs)
	}
	if t.ReplacesCron() {
		e.note("wp-cron", Warn, "%s", discovery.CronIsReplaced)
	}
}

// checkChild runs the worker program outside a pool, where one that calls worker.Main says so and exits.
func (e *Exam) checkChild(site *sites.Site) {
	path, err := discovery.FindChild(e.Settings, site)
	var said string
	if err == nil {
		said, err = run(path)
	}
	fitness := (&wire.Start{Site: site}).FitnessOf(wire.AbilitiesIn(said))
	switch {
	case err != nil:
		e.note("child", Fail, "%v", err)
	case !strings.Contains(said, "worker of queuety-pool"):
		e.note("child", Fail, "%s does not answer as a worker; build it with worker.Main", path)
	case fitness.Refusal != "":
		e.note("child", Fail, "%s: %s", path, fitness.Refusal)
	case fitness.Warning != "":
		e.note("child", Warn, "%s: %s", path, fitness.Warning)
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

// What a pool uses besides its workers' allowance, as docs/resources.md has it.
const (
	parentSize = 32 << 20
	childSize  = 16 << 20
	runnerSize = 32 << 20
)

func (e *Exam) checkMemory(withSite bool, heap int64) {
	s := e.Settings
	if heap >= s.MaxMemory {
		e.note("worker memory", Warn, "the site loads to %d MB, so a worker is replaced after every job; raise QUEUETY_WORKER_MAX_MEMORY", heap>>20)
	}
	room := memory.NewReader("/").Read()
	if s.MemoryLimit > 0 {
		room = memory.Least(room, memory.Headroom{Bytes: s.MemoryLimit, Limit: s.MemoryLimit, Source: "--memory-limit"})
	}
	share, spare := s.MaxMemory+childSize, int64(0)
	if withSite {
		share += runnerSize
		spare = share // the service runner, or a replacement that is warming up
	}
	switch need := parentSize + s.SystemHeadroom + spare + int64(s.MaxWorkers)*share; {
	case room.Source == "":
		e.note("memory", Warn, "no limit can be read, so nothing guards memory; give --memory-limit")
	case need > room.Limit:
		e.note("memory", Warn, "%d workers need %d MB, and the limit is %d MB (%s), so the pool will stay smaller; raise the limit, or lower QUEUETY_WORKER_MAX_MEMORY",
			s.MaxWorkers, need>>20, room.Limit>>20, room.Source)
	default:
		e.note("memory", OK, "%d workers need %d MB; the limit is %d MB (%s), with %d MB free", s.MaxWorkers, need>>20, room.Limit>>20, room.Source, room.Bytes>>20)
	}
}
