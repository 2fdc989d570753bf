package doctor

import (
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/queuety-pool/queuety-pool/internal/linux/systemd"
	"github.com/queuety-pool/queuety-pool/internal/settings"
)

// This file says what is left to do before the pool has taken over a site's jobs.

// Step is a sentence, and the lines to run, add or remove for it.
type Step struct {
	What  string   `json:"what"`
	Lines []string `json:"lines"`
}

func step(what string, lines ...string) Step { return Step{what, append([]string{}, lines...)} }

// HasFailed reports whether a pool could not run.
func (e *Exam) HasFailed() bool {
	return slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Result == Fail })
}

// Steps lists them in their order.
func (e *Exam) Steps() []Step {
	if e.HasFailed() {
		return []Step{step("Mend what has failed, and run doctor again.")}
	}
	steps := []Step{}
	if flags := e.widerFlags(); flags != "" {
		steps = append(steps, step("This pool leaves out some of the site's jobs. To have it run them all, run doctor again with "+flags+"."))
	}
	return slices.Concat(steps, e.crontabSteps(), e.startingSteps(), e.advice)
}

func (e *Exam) widerFlags() string {
	var flags []string
	if e.shown != nil && e.shown.LeavesOutSources {
		flags = append(flags, "--sources=all")
	}
	if e.leavesOutSites {
		flags = append(flags, "--network")
	}
	return strings.Join(flags, " ")
}

func (e *Exam) startingSteps() []Step {
	switch service := e.service; {
	case service.Unit != nil:
		return unitSteps(service.Unit, service.Given)
	case service.Fault != nil:
		return []Step{step("Run doctor as root, to see what the service needs.")}
	case service.Control == "":
		return []Step{step("Start the pool, under a supervisor that restarts it and waits for it to stop.", poolCommand(service.Given))}
	case len(service.Given) > 0:
		return []Step{step("Restart the pool with the flags that you gave doctor.", strings.Join(flagsOf(service.Given), " "))}
	}
	return nil
}

func unitSteps(unit *systemd.Unit, given []GivenSetting) (steps []Step) {
	systemctl := func(verb string) string {
		return "sudo systemctl " + verb + " " + shellWord(strings.TrimSuffix(unit.Name, ".service"))
	}
	if len(given) > 0 {
		lines := []string{"[Service]"}
		for _, setting := range given {
			lines = append(lines, systemd.EnvironmentLine(setting.Variable, setting.Value))
		}
		steps = append(steps, step("Give the service the settings that you gave doctor. Run `"+systemctl("edit")+"`, and enter these lines.", lines...))
	}
	var commands []string
	switch {
	case !unit.IsEnabled:
		commands = []string{systemctl("enable --now")}
	case !unit.IsActive:
		commands = []string{systemctl("start")}
	}
	if unit.IsActive && len(given) > 0 {
		commands = append(commands, systemctl("restart"))
	}
	switch {
	case len(commands) > 0:
		steps = append(steps, step("Start the service, which then also starts at boot.", commands...))
	case !unit.IsReady:
		steps = append(steps, step("The service is starting or stopping. If that lasts, its log says why.", "sudo journalctl -u "+shellWord(unit.Name)))
	}
	return steps
}

func poolCommand(given []GivenSetting) string {
	dir, _ := os.Getwd()
	words := []string{"cd", shellWord(dir), "&&"}
	for _, setting := range given {
		if setting.Flag == "" {
			words = append(words, setting.Variable+"="+shellWord(setting.Value))
		}
	}
	return strings.Join(slices.Concat(words, []string{"queuety-pool"}, flagsOf(given)), " ")
}

func flagsOf(given []GivenSetting) (words []string) {
	for _, setting := range given {
		switch {
		case setting.Flag == settings.FallbackFlag:
			for pair := range strings.FieldsSeq(setting.Value) {
				words = append(words, "--"+setting.Flag+"="+shellWord(pair))
			}
		case setting.Flag != "":
			words = append(words, "--"+setting.Flag+"="+shellWord(setting.Value))
		}
	}
	return words
}

func shellWord(text string) string { return shellquote.Join(text) }
