package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"runtime"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/hosting"
	"github.com/queuety-pool/queuety-pool/internal/hosting/helper"
	"github.com/queuety-pool/queuety-pool/internal/hosting/installs"
	"github.com/queuety-pool/queuety-pool/internal/hosting/link"
	"github.com/queuety-pool/queuety-pool/internal/linux/systemd"
	"github.com/queuety-pool/queuety-pool/internal/parent"
	"github.com/queuety-pool/queuety-pool/internal/settings"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// This file examines a host: each site as its own user, and what only the sites together show.

// SiteExam is what has been found of one site, or for an empty Site of the host.
type SiteExam struct {
	Site     string    `json:"site"`
	Findings []Finding `json:"findings"`
	Steps    []Step    `json:"steps"`
}

func (e *SiteExam) note(check, result, format string, args ...any) {
	e.Findings = append(e.Findings, Finding{check, result, fmt.Sprintf(format, args...)})
}

// Result is the worst of its findings.
func (e SiteExam) Result() string {
	for _, result := range []string{Fail, Warn} {
		if slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Result == result }) {
			return result
		}
	}
	return OK
}

// siteTimeout has room for a network's many boots.
const siteTimeout = 10 * time.Minute

// ExamineHost returns the host's own exam first. It examines only the sites at those paths, if any are given.
func ExamineHost(ctx context.Context, plan installs.Plan, state string, only []string, log *slog.Logger) ([]SiteExam, error) {
	all, complaints := plan.Find()
	for _, path := range only {
		if !slices.ContainsFunc(all, func(i installs.Install) bool { return i.Path == path }) {
			return nil, settings.Errorf("the host has no site at %s", path)
		}
	}
	copies := make([]installs.Copy, len(all))
	isWanted := func(i installs.Install) bool { return len(only) == 0 || slices.Contains(only, i.Path) }
	var hanging sync.Map
	inParallel(all, func(at int, install installs.Install) {
		copies[at] = installs.Copy{Install: install, WasServed: hosting.WasServed(state, install)}
		if install.Refusal != "" || (!isWanted(install) && sharesUser(install, all) == nil) {
			return
		}
		ctx, cancel := context.WithTimeoutCause(ctx, hosting.ReadTimeout, hosting.ErrNotRead)
		defer cancel()
		if answer, err := helper.Ask(ctx, install.Start(link.Read, false), log); errors.Is(err, hosting.ErrNotRead) {
			hanging.Store(install.Path, true)
		} else if answer.Reading != nil {
			copies[at].Tables = answer.Reading.Tables
		}
	})
	twins := installs.Twins(copies)
	wanted := slices.DeleteFunc(slices.Clone(all), func(i installs.Install) bool { return !isWanted(i) })
	exams := make([]SiteExam, len(wanted))
	inParallel(wanted, func(at int, install installs.Install) {
		install.Refusal = cmp.Or(install.Refusal, twins[install.Path])
		if _, hangs := hanging.Load(install.Path); hangs {
			exams[at] = SiteExam{Site: install.Path, Findings: []Finding{{"site", Fail, hosting.ErrNotRead.Error()}}, Steps: []Step{}}
			return
		}
		exams[at] = examineSite(ctx, install, all, log.With("site", install.Path))
	})
	return append([]SiteExam{examineHostItself(all, complaints, state)}, exams...), nil
}

func inParallel(all []installs.Install, do func(int, installs.Install)) {
	places := make(chan struct{}, runtime.NumCPU()+1)
	var running sync.WaitGroup
	for at, install := range all {
		places <- struct{}{}
		running.Go(func() {
			defer func() { <-places }()
			do(at, install)
		})
	}
	running.Wait()
}

func examineSite(ctx context.Context, install installs.Install, all []installs.Install, log *slog.Logger) SiteExam {
	e := SiteExam{Steps: []Step{}}
	if install.Refusal != "" {
		e.note("host", Fail, "it is refused: %s", install.Refusal)
	} else if err := e.askSite(ctx, install, log); err != nil {
		e.note("site", Fail, "%v", err)
	}
	e.Site = install.Path
	if install.Refusal != "" {
		return e
	}
	if other := sharesUser(install, all); other != nil {
		e.note("isolation", Warn, "%s also runs as %s, so nothing keeps one from the other; give each site a user of its own", other.Path, install.User.Name)
	} else if other, file := readerOfConfig(install, all); other != nil {
		e.note("isolation", Warn, "%s, who runs %s, can read %s and so its login; take that right away, as with chmod o-r", other.User.Name, other.Path, file)
	}
	if err := parent.CheckMail(install.Settings); err != nil {
		e.note("notices", Warn, "%v", err)
	}
	return e
}

func (e *SiteExam) askSite(ctx context.Context, install installs.Install, log *slog.Logger) error {
	ctx, cancel := context.WithTimeoutCause(ctx, siteTimeout, fmt.Errorf("its checks have not ended within %s", siteTimeout))
	defer cancel()
	answer, err := helper.Ask(ctx, install.Start(link.Examine, false), log)
	if err != nil {
		return err
	}
	return json.Unmarshal(answer.Exam, e)
}

// sharesUser returns another site that runs as the same user, or nil.
func sharesUser(install installs.Install, all []installs.Install) *installs.Install {
	for _, other := range all {
		if other.Refusal == "" && other.Path != install.Path && other.User.UID == install.User.UID {
			return &other
		}
	}
	return nil
}

// readerOfConfig returns another site whose user can read this one's wp-config.php, or nil.
func readerOfConfig(install installs.Install, all []installs.Install) (reader *installs.Install, file string) {
	for _, other := range all {
		if other.Refusal != "" || other.User.UID == install.User.UID || other.User.IsRoot() {
			continue
		}
		file, canRead := discovery.ConfigFileAt(install.Path), false
		other.User.LookAs(func() { canRead = unix.Faccessat2(unix.AT_FDCWD, file, unix.R_OK, unix.AT_EACCESS) == nil })
		if canRead {
			return &other, file
		}
	}
	return nil, ""
}

func examineHostItself(all []installs.Install, complaints []string, state string) SiteExam {
	e := SiteExam{Steps: []Step{}}
	for _, complaint := range complaints {
		e.note("sites", Warn, "%s", complaint)
	}
	if len(all) == 0 {
		e.note("sites", Fail, "no site is found")
	} else if !slices.ContainsFunc(all, func(i installs.Install) bool { return len(i.Settings.Notify) > 0 }) {
		e.note("notices", OK, "nobody is told when a job fails or is late, unless the host itself has --notify; give that, or notify in its file")
	}
	status, err := hosting.Ask(state)
	switch {
	case err == nil:
		e.note("host", OK, "it is running, with %d workers for %d sites", status.Workers, len(status.Sites))
	case systemd.IsRunning() && state == hosting.DefaultState():
		e.Steps = append(e.Steps, step("List the sites in "+installs.DefaultFile+", and start the host before you remove any crontab line.", "sudo systemctl enable --now queuety-pool-host"))
	default:
		e.Steps = append(e.Steps, step("Start `queuety-pool host` with the same flags, under a supervisor that waits for it to stop, before you remove any crontab line."))
	}
	return e
}
