package database

// WordPress names the tables that a site's hook jobs are in.
type WordPress struct {
	// Prefix is the site's own, and NetworkPrefix that of all the sites of its network. Outside a network they are the same.
	Prefix        string `json:"prefix"`
	NetworkPrefix string `json:"network_prefix"`
	// Blog is the site's id, which is 1 outside a network.
	Blog uint64 `json:"blog"`
}

// ByKind has the tables' names.
//
// The pool's own does not follow the plugin's settings. It must be the same for every pool, with or without the plugin.
func (w WordPress) ByKind() map[string]string {
	return map[string]string{
		"options":       w.Prefix + "options",
		"actions":       w.Prefix + "actionscheduler_actions",
		"action_claims": w.Prefix + "actionscheduler_claims",
		"action_groups": w.Prefix + "actionscheduler_groups",
		"action_logs":   w.Prefix + "actionscheduler_logs",
		"hook_claims":   w.NetworkPrefix + "queuety_pool_hook_claims",
	}
}
