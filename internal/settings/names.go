package settings

import (
	"slices"
	"strings"
)

// Name is a setting's variable without QUEUETY_.
type Name string

// The settings that code asks about by name: where they came from, or how to cite them. For a value it reads a field of Settings.
const (
	Queue        Name = "QUEUE"
	Sources      Name = "SOURCES"
	Parallel     Name = "PARALLEL"
	Timeouts     Name = "TIMEOUTS"
	Weights      Name = "WEIGHTS"
	WorkerSleep  Name = "WORKER_SLEEP"
	Path         Name = "PATH"
	URL          Name = "URL"
	Network      Name = "NETWORK"
	Sites        Name = "SITES"
	SkipSites    Name = "SKIP_SITES"
	User         Name = "USER"
	OSUser       Name = "OS_USER"
	Bootstrap    Name = "BOOTSTRAP"
	DSN          Name = "DSN"
	DSNFile      Name = "DSN_FILE"
	DBPrefix     Name = "DB_PREFIX"
	TablePrefix  Name = "TABLE_PREFIX"
	LogLevel     Name = "LOG_LEVEL"
	Workers      Name = "WORKERS"
	MinWorkers   Name = "MIN_WORKERS"
	MaxWorkers   Name = "MAX_WORKERS"
	Once         Name = "ONCE"
	Handlers     Name = "HANDLERS"
	Resident     Name = "RESIDENT"
	Child        Name = "CHILD"
	DrainTimeout Name = "DRAIN_TIMEOUT"
	MemoryLimit  Name = "MEMORY_LIMIT"
	PHP          Name = "PHP"
	Listen       Name = "LISTEN"
	Control      Name = "CONTROL"
	Reporting    Name = "REPORTING"
	Retries      Name = "RETRIES"
	Expect       Name = "EXPECT"
	Notify       Name = "NOTIFY"
	SMTP         Name = "SMTP"
	Heartbeat    Name = "HEARTBEAT"
)

// Variable is the setting's name in the environment and in PHP.
func (n Name) Variable() string { return "QUEUETY_" + string(n) }

// Flag is the name without its dashes, also for a setting that has no flag.
func (n Name) Flag() string { return strings.ToLower(strings.ReplaceAll(string(n), "_", "-")) }

// tableSetting is the setting that names one of the plugin's tables.
func tableSetting(kind string) Name { return Name("TABLE_" + strings.ToUpper(kind)) }

// Secrets is the settings whose values are never shown, and are kept from the programs that the pool starts.
var Secrets = []Name{DSN, Notify, SMTP, Heartbeat}

// IsSecret reports whether it is one of those.
func (n Name) IsSecret() bool { return slices.Contains(Secrets, n) }

// IsSecretFlag is IsSecret by the name of a flag.
func IsSecretFlag(flag string) bool {
	return slices.ContainsFunc(Secrets, func(secret Name) bool { return secret.Flag() == flag })
}
