package wire

import (
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Ability is something that a child can do, and that a child of some other release cannot.
type Ability string

// The abilities. A name never changes its meaning, and one that a parent does not know is ignored.
const (
	// QueuetyJobs is to claim, run and settle the jobs of Queuety's table.
	QueuetyJobs Ability = "queuety_jobs"
	// WPCLIBoot is to load WordPress as WP-CLI does, by every field of a Site.
	WPCLIBoot Ability = "wp_cli_boot"
	// PHPIsolation is to replace its PHP process as Start.Isolation says. Without it, a child keeps one for life.
	PHPIsolation Ability = "php_isolation"
	// HookJobs is to claim and run Action Scheduler's actions and WP-Cron's events.
	HookJobs Ability = "hook_jobs"
	// HandlerTimeouts is to apply Policy.Timeouts.
	HandlerTimeouts Ability = "handler_timeouts"
	// NetworkSites is to run each job on the site that its offer names.
	NetworkSites Ability = "network_sites"
	// HandlerFeedback is to hear what an executable writes to QUEUETY_FD.
	HandlerFeedback Ability = "handler_feedback"
	// BundledJobs is to claim an offer's followers with its job, and to keep a Journal of them.
	BundledJobs Ability = "bundled_jobs"
)

// Abilities is what a child says that it can do. A child of the first release says nothing.
type Abilities []Ability

// OwnAbilities is what a child of this build can do.
func OwnAbilities() Abilities {
	return Abilities{QueuetyJobs, WPCLIBoot, PHPIsolation, HookJobs, HandlerTimeouts, NetworkSites, HandlerFeedback, BundledJobs}
}

// Has reports whether the child can do it.
func (can Abilities) Has(ability Ability) bool {
	if len(can) == 0 {
		return ability == QueuetyJobs
	}
	return slices.Contains(can, ability)
}

const abilitiesLabel = "abilities:"

// Line is what a child prints of them when it is run by hand, or by doctor.
func (can Abilities) Line() string {
	line := abilitiesLabel
	for _, ability := range can {
		line += " " + string(ability)
	}
	return line
}

// AbilitiesIn reads the Line that ends what a child has printed.
func AbilitiesIn(printed string) (can Abilities) {
	_, names, _ := strings.Cut(printed, abilitiesLabel)
	for name := range strings.FieldsSeq(names) {
		can = append(can, Ability(name))
	}
	return can
}

// Fitness is how well a child suits the pool that has started it. The zero value is entirely.
type Fitness struct {
	// Refusal is why it must be offered no job.
	Refusal string
	// Warning is how its jobs go worse than they would in a child of this build.
	Warning string
}

const rebuild = "; build it against this version of queuety-pool"

// FitnessOf judges a child by what this Start asks of it.
func (s *Start) FitnessOf(can Abilities) Fitness {
	fitness := s.fitnessForJobs(can)
	if fitness == (Fitness{}) && s.HandlersDir != "" && !can.Has(HandlerFeedback) {
		fitness.Warning = "the worker program gives executables no QUEUETY_FD, so they cannot snooze, fail for good or report progress" + rebuild
	}
	if fitness.Refusal == "" && s.Bundles != nil && !can.Has(BundledJobs) {
		fitness.Warning = strings.TrimPrefix(fitness.Warning+"; ", "; ") + "the worker program does not know --batch, so it takes one job at a time" + rebuild
	}
	return fitness
}

func (s *Start) fitnessForJobs(can Abilities) Fitness {
	switch {
	case !can.Has(QueuetyJobs):
		return Fitness{Refusal: "the worker program cannot take Queuety's jobs" + rebuild}
	case s.Network && !can.Has(NetworkSites):
		return Fitness{Refusal: "the worker program does not know --network, so it would run every job on one site" + rebuild}
	case s.Hooks != nil && !can.Has(HookJobs):
		return Fitness{Refusal: "the worker program does not know --sources, so it cannot run actions or events" + rebuild}
	case len(s.Policy.Timeouts) > 0 && !can.Has(HandlerTimeouts):
		return Fitness{Refusal: "the worker program does not know --timeouts" + rebuild}
	case s.Site == nil:
		return Fitness{}
	case s.Isolation == sites.PerJob && !can.Has(PHPIsolation):
		return Fitness{Refusal: "the worker program does not know --isolation, so jobs would share a PHP process" + rebuild}
	case s.Site.Path != "" && !can.Has(WPCLIBoot):
		return s.fitnessWithoutWPCLIBoot()
	case s.Isolation == sites.Auto && !can.Has(PHPIsolation):
		return Fitness{Warning: "the worker program keeps its PHP process for life, as under --isolation=worker" + rebuild}
	}
	return Fitness{}
}

func (s *Start) fitnessWithoutWPCLIBoot() Fitness {
	switch {
	case s.Site.Config != "":
		return Fitness{Refusal: "the worker program does not know WP_CONFIG_PATH, so it would load another site" + rebuild}
	case s.Site.UserIsGiven:
		return Fitness{Refusal: "the worker program does not know --user, so it would run jobs as nobody" + rebuild}
	}
	return Fitness{Warning: "the worker program does not load WordPress as WP-CLI does, so a PHP job that saves a post strips its iframes and forms" + rebuild}
}
