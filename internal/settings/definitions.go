package settings

import (
	"math"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// largestPool is the most workers.
const largestPool = 256

// Scope says where a setting can be given, besides in a variable.
type Scope int

// The scopes.
const (
	CommonFlag     Scope = iota // a flag of every command
	PoolFlag                    // a flag of the commands that run or check a pool
	PluginConstant              // a constant of the site
)

// Definition is one setting.
type Definition struct {
	Name    Name
	Scope   Scope
	Default string
	Help    string
	set     func(string) error
}

// Variable is the setting's name in the environment and in PHP.
func (d Definition) Variable() string { return d.Name.Variable() }

// Flag is the setting's flag without its dashes, or "".
func (d Definition) Flag() string {
	if d.Scope == PluginConstant {
		return ""
	}
	return d.Name.Flag()
}

// IsSwitch reports whether the setting's flag stands alone, without a value.
func (d Definition) IsSwitch() bool { return d.Default == "on" || d.Default == "off" }

// Definitions lists the settings of a program that has those sources. A test checks docs/settings.md against it.
func Definitions(known report.Descriptions) []Definition {
	return definitionsOf(&Settings{known: known})
}

// definitionsOf binds each to its field of s.
func definitionsOf(s *Settings) []Definition {
	const second, ms = time.Second, time.Millisecond
	definitions := []Definition{
		{Queue, CommonFlag, "default", "queues in strict order, left first, as `a,b,c`", queues(&s.Queues)},
		{Path, CommonFlag, "", "the WordPress root `DIR` (default: that of wp-cli.yml, else found from the working directory upward)", text(&s.Path)},
		{URL, CommonFlag, "", "the site's `URL`, which selects it in a multisite network (default: that of wp-cli.yml, else the main site)", text(&s.URL)},
		{User, CommonFlag, "", "the WordPress `USER` whom PHP jobs run as, by id, login or email (default: that of wp-cli.yml, else nobody)", text(&s.User)},
		{OSUser, CommonFlag, "", "the system user to run as, by `NAME` or number, or site-owner, which is never root (default: for root, the owner of wp-content)", text(&s.OSUser)},
		{Bootstrap, CommonFlag, "", "a PHP `FILE` that initialises Queuety without WordPress", text(&s.Bootstrap)},
		{PHP, CommonFlag, "php", "the PHP interpreter `BIN`", text(&s.PHP)},
		{DSN, CommonFlag, "", "the database, as a `DSN` such as mysql://user:password@host:3306/name (default: the site's)", text(&s.DSN)},
		{DSNFile, CommonFlag, "", "a `FILE` that holds the DSN", text(&s.DSNFile)},
		{DBPrefix, CommonFlag, "wp_", "the `PREFIX` before the table prefix; with a site, the site's", identifier(&s.DBPrefix)},
		{"LOG_FORMAT", CommonFlag, "", "`json|text` (default: text on a terminal)", choice(&s.LogFormat, "json", "text")},
		{LogLevel, CommonFlag, "info", "`debug|info|warn|error`", into(&s.LogLevel, parseLevel)},

		{Sources, PoolFlag, s.defaultSource(), s.sourcesHelp(), into(&s.Sources, s.parseSources)},
		{Network, PoolFlag, "off", "every site of a multisite network", toggle(&s.Network)},
		{Sites, PoolFlag, "", "with --network, only this `LIST` of sites, by id or URL", into(&s.Sites.Only, parseOnlySites)},
		{SkipSites, PoolFlag, "", "with --network, all but this `LIST` of sites, by id or URL", into(&s.Sites.Skipped, parseSiteNames)},
		{Parallel, PoolFlag, "", "`NAME=N,…`: N actions or events of that hook, or of group:SLUG, may run at once; * matches any text", into(&s.Parallel, parseParallel)},
		{Timeouts, PoolFlag, "", "`NAME=TIME,…`: the timeout of that hook or handler (default for actions and events: 1h)", into(&s.Timeouts, parseTimeouts)},
		{Retries, PoolFlag, "", "`NAME=N,…`: a failed action or event of that hook, or of group:SLUG, runs up to N more times", into(&s.Retries, parseRetries)},
		{Weights, PoolFlag, "", "`QUEUE=N,…`: busy queues share the starts in these proportions, and one not named has 1 (default: strict order)", into(&s.Weights, parseWeights)},
		{Workers, PoolFlag, "1", "a fixed pool of `N` workers; with actions or events and no size, it grows from 1 to 4", count(&s.Workers, 1, largestPool)},
		{MinWorkers, PoolFlag, "", "an adaptive pool of at least `N` workers (default 1)", count(&s.MinWorkers, 0, largestPool)},
		{MaxWorkers, PoolFlag, "", "an adaptive pool of at most `N` workers", count(&s.MaxWorkers, 1, largestPool)},
		{"BATCH", PoolFlag, "1", "claim and settle up to `N` quick jobs of Queuety's table in one commit", count(&s.Batch, 1, jobs.MaxBundle)},
		{Once, PoolFlag, "off", "run at most one job, then exit", toggle(&s.Once)},
		{Handlers, PoolFlag, "", "a `DIR` of executable handlers", text(&s.Handlers)},
		{Resident, PoolFlag, "", "`NAME,…`: these executables stay running, and get each job as a line on standard input", into(&s.Residents, parseResidents)},
		{"HANDLER_WAIT", PoolFlag, "5m", "the `TIME` for which a due job whose handler is unknown waits for a pool that has it, before it fails", duration(&s.HandlerWait, second, 0)},
		{Child, PoolFlag, "", "the worker program `BIN` (default: queuety-child beside the pool, then on PATH)", text(&s.Child)},
		{"ISOLATION", PoolFlag, "auto", "`auto|job|worker`: a PHP process takes jobs for a second or a few, takes one job, or lasts as long as its worker", into(&s.Isolation, parseIsolation)},
		{DrainTimeout, PoolFlag, "", "the `TIME` that running jobs get to finish in a drain (default: their own timeout)", duration(&s.DrainTimeout, second, 0)},
		{"LEASE", PoolFlag, "30s", "the `TIME` for which a silent pool keeps its jobs", duration(&s.Lease, second, second)},
		{"HOUSEKEEPING", PoolFlag, "1m", "the `TIME` between checks of the plugin's schedules and deadlines", duration(&s.Housekeeping, second, 100*ms)},
		{"RETAIN", PoolFlag, "", "delete completed jobs and log rows after this many `DAYS`, or a time such as 12h (default: off)", into(&s.Retain, parseRetention)},
		{"RETAIN_BURIED", PoolFlag, "", "delete buried jobs and their log rows after this many `DAYS` (default: off)", into(&s.RetainBuried, parseRetention)},
		{MemoryLimit, PoolFlag, "", "a cap on the `SIZE` of the pool's own process tree", size(&s.MemoryLimit, 1)},
		{Listen, PoolFlag, "", "an `ADDR` for /healthz, /readyz, /metrics and the fleet page", address(&s.Listen)},
		{Control, PoolFlag, "", "the `PATH` of the socket that drain and scale talk to", text(&s.Control)},
		{Notify, PoolFlag, "", "send notices to this `LIST` of mailto: addresses and http(s):// URLs", into(&s.Notify, notify.ParseReceivers)},
		{SMTP, PoolFlag, "", "send mail through the server at this `URL`, such as smtp://user:password@host:587 (default: through sendmail)", into(&s.SMTP, unlessEmpty(notify.ParseRelay))},
		{Heartbeat, PoolFlag, "", "a `URL` to request each minute while the pool is ready", into(&s.Heartbeat, unlessEmpty(notify.ParseURL))},
		{"LATE", PoolFlag, "10m", "the `TIME` after which a due job that has not started needs attention", duration(&s.Late, second, second)},
		{Expect, PoolFlag, "", "`NAME=TIME,…`: a job of that handler or hook must complete this often", into(&s.Expect, parseExpectations)},
		{"RUN", PoolFlag, "default", "a `NAME` for this run in the fleet view", label(&s.Run)},
		{Reporting, PoolFlag, "5s", "the `TIME` between two readings for the fleet view", duration(&s.Reporting, second, 100*ms)},

		{WorkerSleep, PluginConstant, "0.05", "", duration(&s.Probe, second, 0)},
		{"WORKER_MAX_JOBS", PluginConstant, "1000", "", count(&s.MaxJobs, 1, math.MaxInt32)},
		{"WORKER_MAX_MEMORY", PluginConstant, "128", "", size(&s.MaxMemory, 1)},
		{"WORKER_POOL_SCALE_INTERVAL", PluginConstant, "5", "", duration(&s.ScaleInterval, second, 0)},
		{"WORKER_POOL_IDLE_GRACE", PluginConstant, "15", "", duration(&s.IdleGrace, second, 0)},
		{"MAX_EXECUTION_TIME", PluginConstant, "300", "", duration(&s.Timeout, second, 0)},
		{"STALE_TIMEOUT", PluginConstant, "600", "", duration(&s.StaleTimeout, second, second)},
		{"RETRY_BACKOFF", PluginConstant, "exponential", "", into(&s.Backoff, jobs.ParseBackoff)},
		{"RETENTION_DAYS", PluginConstant, "7", "", count(&s.RetentionDays, 0, 36500)},
		{"RESOURCE_ADMISSION", PluginConstant, "on", "", toggle(&s.Admission)},
		{"RESOURCE_PROFILE_WINDOW_MINUTES", PluginConstant, "60", "", duration(&s.ProfileWindow, time.Minute, second)},
		{"RESOURCE_PROFILE_TTL", PluginConstant, "30", "", duration(&s.ProfileTTL, second, 0)},
		{"RESOURCE_MEMORY_HEADROOM_MB", PluginConstant, "16", "", size(&s.MemoryHeadroom, 0)},
		{"RESOURCE_SYSTEM_MEMORY_AWARENESS", PluginConstant, "on", "", toggle(&s.SystemMemory)},
		{"RESOURCE_SYSTEM_MEMORY_HEADROOM_MB", PluginConstant, "32", "", size(&s.SystemHeadroom, 0)},
		{"RESOURCE_QUEUE_COST_BUDGETS", PluginConstant, "", "", into(&s.Budgets.Queue, parseBudgets)},
		{"RESOURCE_GROUP_COST_BUDGETS", PluginConstant, "", "", into(&s.Budgets.Group, parseBudgets)},
		{"RESOURCE_TIME_HEADROOM_MS", PluginConstant, "5000", "", duration(&s.TimeHeadroom, ms, 0)},
		{TablePrefix, PluginConstant, "queuety_", "", into(&s.TablePrefix, parseTablePrefix)},
	}
	for _, table := range []string{"jobs", "logs", "queue_states", "workflows", "webhooks", "batches", "schedules", "state_machines"} {
		definitions = append(definitions, Definition{tableSetting(table), PluginConstant, "", "", func(text string) (err error) {
			s.TableNames[table], err = parseIdentifier(text)
			return err
		}})
	}
	return definitions
}
