package database

// WordPress names the tables that a site's hook jobs are in.
type WordPress struct {
	// Prefix is the site's own, and NetworkPrefix that of all the sites of its network. Outside a network they are the same.
	Prefix        string `json:"prefix"`
	NetworkPrefix string `json:"network_prefix"`
	// Blog is the site's id, which is 1 outside a network.
	Blog uint64 `json:"blog"`
	// Charset is the character set in which $wpdb gets text from the server. Empty is the bytes as they are stored.
	Charset string `json:"charset,omitempty"`
}

// Options is the table that has WP-Cron's events.
func (w WordPress) Options() string { return w.Prefix + "options" }

// Actions is Action Scheduler's table of them.
func (w WordPress) Actions() string { return w.Prefix + "actionscheduler_actions" }

// ByKind has the tables' names.
//
// The pool's own do not follow the plugin's settings. They must be the same for every pool, with or without the plugin.
func (w WordPress) ByKind() map[string]string {
	return map[string]string{
		"options":       w.Options(),
		"actions":       w.Actions(),
		"action_claims": w.Prefix + "actionscheduler_claims",
		"action_groups": w.Prefix + "actionscheduler_groups",
		"action_logs":   w.Prefix + "actionscheduler_logs",
		"blogs":         w.NetworkPrefix + "blogs",
		"hook_schema":   w.NetworkPrefix + "queuety_pool_hook_schema",
		"hook_claims":   w.NetworkPrefix + "queuety_pool_hook_claims",
		"hook_tallies":  w.NetworkPrefix + "queuety_pool_hook_tallies",
		"hook_failures": w.NetworkPrefix + "queuety_pool_hook_failures",
		"hook_runs":     w.NetworkPrefix + "queuety_pool_hook_runs",
		"hook_events":   w.NetworkPrefix + "queuety_pool_hook_events",
		"hook_pauses":   w.NetworkPrefix + "queuety_pool_hook_pauses",
	}
}
