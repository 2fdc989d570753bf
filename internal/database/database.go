// Package database says where a queue is stored. Its subpackages connect to it and sort its errors.
package database

import (
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Location says where the queue is.
type Location struct {
	DSN string `json:"DSN"`
	// Login, if set, is used in place of DSN.
	Login  *Login     `json:"login,omitempty"`
	Tables Tables     `json:"Tables"`
	Lease  jobs.Lease `json:"Lease"`
	// WordPress is set if hook jobs are in this database.
	WordPress *WordPress `json:"wordpress,omitempty"`
	// IsNetwork says that the connections serve all the sites of a network.
	IsNetwork bool `json:"-"`
	// Allowance, if set, bounds what its shared connections read.
	Allowance *Allowance `json:"-"`
}

// Tables holds full table names.
type Tables struct {
	Jobs          string `json:"jobs"`
	Logs          string `json:"logs"`
	QueueStates   string `json:"queue_states"`
	Workflows     string `json:"workflows"`
	Webhooks      string `json:"webhooks"`
	Batches       string `json:"batches"`
	Schedules     string `json:"schedules"`
	StateMachines string `json:"state_machines"`
	PoolPrefix    string `json:"pool_prefix"`
}

// ByKind has the plugin's tables, under the keys that NameTables takes overrides by.
func (t Tables) ByKind() map[string]string {
	return map[string]string{
		"jobs": t.Jobs, "logs": t.Logs, "queue_states": t.QueueStates, "workflows": t.Workflows,
		"webhooks": t.Webhooks, "batches": t.Batches, "schedules": t.Schedules, "state_machines": t.StateMachines,
	}
}

// Renamed applies rename to each name.
func (t Tables) Renamed(rename func(string) string) Tables {
	for _, name := range []*string{&t.Jobs, &t.Logs, &t.QueueStates, &t.Workflows, &t.Webhooks, &t.Batches, &t.Schedules, &t.StateMachines, &t.PoolPrefix} {
		*name = rename(*name)
	}
	return t
}

// NameTables names the tables as the plugin does. An override replaces the table prefix and the name.
func NameTables(dbPrefix, tablePrefix string, overrides map[string]string) Tables {
	name := func(table string) string {
		if override := overrides[table]; override != "" {
			return dbPrefix + override
		}
		return dbPrefix + tablePrefix + table
	}
	return Tables{
		Jobs: name("jobs"), Logs: name("logs"), QueueStates: name("queue_states"),
		Workflows: name("workflows"), Webhooks: name("webhooks"), Batches: name("batches"),
		Schedules: name("schedules"), StateMachines: name("state_machines"),
		PoolPrefix: dbPrefix + tablePrefix + "pool_",
	}
}

// siteNumber is what sets the prefix of a network's site apart from that of its main site: the last number between underscores.
var siteNumber = regexp.MustCompile(`^(.*_)(\d+)_`)

// InNetwork is the PoolPrefix of the main site, where a network's pools report, and this site's id. It goes by the names alone.
func (t Tables) InNetwork() (mainPrefix string, siteID uint64) {
	found := siteNumber.FindStringSubmatch(t.PoolPrefix)
	if found == nil {
		return t.PoolPrefix, 1
	}
	siteID, _ = strconv.ParseUint(found[2], 10, 64)
	return found[1] + t.PoolPrefix[len(found[0]):], siteID
}

// KeysTableOf names the pool's table of unique keys.
func KeysTableOf(jobsTable string) string { return besideJobs(jobsTable, "pool_keys") }

// SchedulesTableOf names the pool's table of schedules, which is not the plugin's.
func SchedulesTableOf(jobsTable string) string { return besideJobs(jobsTable, "pool_schedules") }

// besideJobs goes by the jobs table alone, since a program that dispatches knows no other.
func besideJobs(jobsTable, name string) string {
	if prefix, isUsual := strings.CutSuffix(jobsTable, "jobs"); isUsual {
		return prefix + name
	}
	return jobsTable + "_" + name
}

// Login is how a site connects to its database. A DSN cannot spell all of them: not a user with a
// colon, a socket with an @, or a password that is not UTF-8 and has to pass through JSON.
type Login struct {
	Network  string `json:"network"`
	Address  string `json:"address"`
	User     []byte `json:"user"`
	Password []byte `json:"password"`
	Name     string `json:"name"`
	TLS      bool   `json:"tls"`
}

// NamesByKind has the names of all of a site's tables, the pool's own too. wordPress may be nil.
func NamesByKind(tables Tables, wordPress *WordPress) map[string]string {
	names := tables.ByKind()
	names["keys"], names["pool_schedules"] = KeysTableOf(tables.Jobs), SchedulesTableOf(tables.Jobs)
	for _, kind := range []string{"claims", "limits", "notes", "leases", "pauses", "machines", "receivers", "schema"} {
		names[kind] = tables.PoolPrefix + kind
	}
	if wordPress != nil {
		maps.Copy(names, wordPress.ByKind())
	}
	return names
}
