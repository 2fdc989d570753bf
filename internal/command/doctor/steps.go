package doctor

import (
	"os"
	"slices"
	"strings"

	"github.com/kballard/go-shellquote"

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
	switch {
	case e.service.Fault != nil:
		return []Step{step("Run doctor as root, to see what the service needs.")}
	case e.service.Unit != nil && e.service.Unit.HasChangedOnDisk:
		return []Step{step("Have systemd read the unit's files, and run doctor again.", "sudo systemctl daemon-reload")}
	case e.service.IsHost && !e.HasFailed():
		return slices.Concat(e.crontabSteps(), e.advice)
	case e.HasFailed():
		return []Step{step("Mend what has failed, and run doctor again.")}
	}
	steps := []Step{}
	if e.hostedPath != "" {
		steps = append(steps, step("A host has served this site lately. If it still does, the site needs no pool of its own: check it there, and leave the other steps.",
			"sudo queuety-pool host doctor "+shellquote.Join(e.hostedPath)))
	}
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
		return service.unitSteps(e.unitLimits)
	case service.Control == "":
		return []Step{step("Start the pool, under a supervisor that restarts it and waits for it to stop.", poolCommand(service.Given))}
	case len(service.Given) > 0:
		return []Step{step("Restart the pool with the flags that you gave doctor.", strings.Join(flagsOf(service.Given), " "))}
	}
	return nil
}

func poolCommand(given []GivenSetting) string {
	dir, _ := os.Getwd()
	return strings.Join(slices.Concat([]string{"cd", shellWord(dir), "&&"}, variablesOf(given), []string{"queuety-pool"}, flagsOf(given)), " ")
}

func variablesOf(given []GivenSetting) (words []string) {
	for _, setting := range given {
		if setting.Flag == "" {
			words = append(words, setting.Variable+"="+shellWord(setting.Value))
		}
	}
	return words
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
