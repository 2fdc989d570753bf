// Package settings resolves every setting from flags, variables, a site's constants and defaults.
package settings

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// Settings is the effective configuration.
type Settings struct {
	Sources  SourceChoice
	Parallel jobs.Rules[int]
	Timeouts jobs.Rules[time.Duration]
	Retries  jobs.Rules[int]

	Notify []notify.Receiver
	// SMTP and Heartbeat are nil unless they are given.
	SMTP      *notify.Relay
	Heartbeat *url.URL
	Late      time.Duration
	Expect    jobs.Rules[time.Duration]

	Network bool
	Sites   sites.Selection

	Queues                          []string
	Weights                         map[string]int // by folded name
	Workers, MinWorkers, MaxWorkers int
	Batch                           int
	Once                            bool

	Path, URL, User, Bootstrap, PHP string
	Handlers, Child, OSUser         string
	Residents                       []string
	HandlerWait                     time.Duration
	Isolation                       sites.Isolation

	DSN, DSNFile, DBPrefix, TablePrefix string
	TableNames                          map[string]string

	DrainTimeout, Lease, Reporting, Housekeeping time.Duration
	Retain, RetainBuried                         time.Duration // zero keeps all
	MemoryLimit                                  int64
	Listen, Control, Run, LogFormat              string
	LogLevel                                     slog.Level

	Probe, ScaleInterval, IdleGrace, Timeout, StaleTimeout time.Duration
	MaxJobs, RetentionDays                                 int
	MaxMemory                                              int64
	Backoff                                                jobs.Backoff

	Admission, SystemMemory                 bool
	ProfileWindow, ProfileTTL, TimeHeadroom time.Duration
	MemoryHeadroom, SystemHeadroom          int64
	Budgets                                 jobs.Budgets

	// Values is each setting as it was given, and where.
	Values map[Name]Value

	known report.Descriptions
}

// Origin is where a value came from. A later one outranks an earlier.
type Origin int

// The origins.
const (
	Default Origin = iota
	Fallback
	Constant
	Variable
	Flag
)

func (o Origin) String() string {
	return [...]string{"default", "--" + FallbackFlag, "site constant", "variable", "flag"}[o]
}

// Value is a setting's text and origin.
type Value struct {
	Text   string
	Origin Origin
}

// Inputs is where settings come from.
type Inputs struct {
	// Sources is all that the program has. The first is the default.
	Sources   report.Descriptions
	Flags     map[string]string
	Getenv    func(string) string
	Constants map[string]json.RawMessage
	Fallbacks []string // as "max-workers=6"
	// MeansWholeNetwork turns --network on for a site that turns out to be of one, unless that or --url is given.
	MeansWholeNetwork bool
	// DSNOfFile stands in for --dsn-file, if root has read that before it became another user.
	DSNOfFile string
}

// PublicArguments spells the flags again, but for the secrets.
func (inputs Inputs) PublicArguments() (arguments []string) {
	for _, d := range Definitions(inputs.Sources) {
		if text, isGiven := inputs.Flags[d.Flag()]; isGiven && !d.Name.IsSecret() {
			arguments = append(arguments, "--"+d.Flag()+"="+text)
		}
	}
	for _, pair := range inputs.Fallbacks {
		arguments = append(arguments, "--"+FallbackFlag+"="+pair)
	}
	return arguments
}

// Error is a wrong setting or usage, which exits with status 2.
type Error struct{ error }

// Errorf makes an Error.
func Errorf(format string, args ...any) error { return Error{fmt.Errorf(format, args...)} }

// networkProbe keeps an idle network's pool under 30 statements a second.
const networkProbe = 150 * time.Millisecond

// Load resolves and checks every setting.
func Load(inputs Inputs) (*Settings, error) {
	s := &Settings{TableNames: map[string]string{}, Values: map[Name]Value{}, known: inputs.Sources}
	fallbacks, err := inputs.fallbacks()
	if err != nil {
		return nil, err
	}
	for _, d := range definitionsOf(s) {
		value := d.resolve(inputs, fallbacks)
		s.Values[d.Name] = value
		if value.Origin == Default && value.Text == "" {
			continue
		}
		err := d.set(value.Text)
		if err != nil && d.Name.IsSecret() {
			return nil, Errorf("%s: %w", s.Cite(d.Name), err)
		}
		if err != nil {
			return nil, Errorf("%s is %.80q: %w", s.Cite(d.Name), value.Text, err)
		}
	}
	for _, pair := range [][2]Name{{DSN, DSNFile}, {Path, Bootstrap}, {Workers, MinWorkers}, {Workers, MaxWorkers}} {
		if origin := s.Values[pair[0]].Origin; origin != Default && origin == s.Values[pair[1]].Origin {
			return nil, Errorf("%s and %s contradict each other; give one of them", s.Cite(pair[0]), s.Cite(pair[1]))
		}
	}
	if s.outranks(DSN, DSNFile) {
		s.DSNFile = ""
	}
	if inputs.DSNOfFile != "" {
		s.DSN, s.DSNFile = inputs.DSNOfFile, ""
	}
	if s.outranks(Path, Bootstrap) {
		s.Bootstrap = ""
	}
	if err := s.resolveNetwork(); err != nil {
		return nil, err
	}
	probeEvery, mostWorkers := s.sourcesDefaults()
	if s.Network {
		probeEvery = max(probeEvery, networkProbe)
	}
	if probeEvery > 0 && !s.Given(WorkerSleep) {
		s.Probe, s.Values[WorkerSleep] = probeEvery, Value{fmt.Sprint(probeEvery.Seconds()), Default}
	}
	return s, s.resolveSize(mostWorkers)
}

func (s *Settings) outranks(a, b Name) bool { return s.Values[a].Origin > s.Values[b].Origin }

// Given reports whether the setting has a value other than its default.
func (s *Settings) Given(name Name) bool { return s.Values[name].Origin != Default }

// Cite names a setting as the user gave it.
func (s *Settings) Cite(name Name) string {
	switch s.Values[name].Origin {
	case Flag:
		return "--" + name.Flag()
	case Fallback:
		return "--" + FallbackFlag + "=" + name.Flag()
	case Constant:
		return "the site's constant " + name.Variable()
	default:
		return "the variable " + name.Variable()
	}
}

// resolveSize leaves the size in MinWorkers and MaxWorkers, which are equal for a fixed pool.
// A pool of no given size grows to mostByDefault, unless that is zero.
func (s *Settings) resolveSize(mostByDefault int) error {
	adaptive := s.outranks(MinWorkers, Workers) || s.outranks(MaxWorkers, Workers)
	switch {
	case !adaptive && !s.Given(Workers) && !s.Once && mostByDefault > 0:
		s.MinWorkers, s.MaxWorkers = 1, mostByDefault
	case !adaptive:
		s.MinWorkers, s.MaxWorkers = s.Workers, s.Workers
	case !s.Given(MaxWorkers):
		return Errorf("%s needs --max-workers", s.Cite(MinWorkers))
	case !s.Given(MinWorkers):
		s.MinWorkers = 1
	case s.yieldsTo(MinWorkers, MaxWorkers):
		s.MinWorkers = min(s.MinWorkers, s.MaxWorkers)
	case s.yieldsTo(MaxWorkers, MinWorkers):
		s.MaxWorkers = max(s.MinWorkers, s.MaxWorkers)
	case s.MinWorkers > s.MaxWorkers:
		return Errorf("%s is %d, above %s, which is %d", s.Cite(MinWorkers), s.MinWorkers, s.Cite(MaxWorkers), s.MaxWorkers)
	}
	if !s.Once {
		return nil
	}
	for _, name := range []Name{Workers, MaxWorkers} {
		if s.MaxWorkers > 1 && !s.outranks(Once, name) {
			return Errorf("%s runs one job, which contradicts %s", s.Cite(Once), s.Cite(name))
		}
	}
	s.MinWorkers, s.MaxWorkers = 1, 1
	return nil
}

func (d Definition) resolve(inputs Inputs, fallbacks map[string]string) Value {
	if text, given := inputs.Flags[d.Flag()]; given {
		return Value{strings.TrimSpace(text), Flag}
	}
	if text := strings.TrimSpace(inputs.Getenv(d.Variable())); text != "" {
		return Value{text, Variable}
	}
	if raw, defined := inputs.Constants[d.Variable()]; defined && d.Scope == PluginConstant {
		return Value{constantText(raw), Constant}
	}
	if text, given := fallbacks[d.Flag()]; given {
		return Value{text, Fallback}
	}
	return Value{d.Default, Default}
}

// constantText writes a PHP value as it would be typed in a variable.
func constantText(raw json.RawMessage) string {
	var text string
	if json.Unmarshal(raw, &text) == nil {
		return strings.TrimSpace(text)
	}
	var pairs map[string]json.RawMessage
	if json.Unmarshal(raw, &pairs) != nil {
		return strings.ReplaceAll(strings.Trim(string(raw), "[]"), `"`, "")
	}
	var fields []string
	for _, key := range slices.Sorted(maps.Keys(pairs)) {
		fields = append(fields, key+"="+constantText(pairs[key]))
	}
	return strings.Join(fields, ",")
}

// Policy is what applies to a job whose class and payload say nothing.
func (s *Settings) Policy() jobs.Policy {
	return jobs.Policy{Timeout: s.Timeout, Backoff: s.Backoff, Timeouts: s.Timeouts, Retries: s.Retries}
}

// Bundle is the most jobs that a worker claims at once.
func (s *Settings) Bundle() int {
	if s.Once || s.Isolation == sites.PerJob {
		return 1
	}
	return s.Batch
}
