// Package sites describes the PHP application whose jobs a pool runs.
package sites

import (
	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

// Site says what a PHP process loads: WordPress at Path, or else the Bootstrap file.
//
// Its paths keep their links, so that each new process follows them to the current release.
type Site struct {
	PHP       string `json:"php"`
	Path      string `json:"path,omitempty"`
	URL       string `json:"url,omitempty"`
	Bootstrap string `json:"bootstrap,omitempty"`

	// Blog, if it is set, is the id of the site of a network that URL must turn out to select.
	Blog uint64 `json:"blog,omitempty"`
	// FileURL is the url of wp-cli.yml, which a given URL outranks.
	FileURL string `json:"file_url,omitempty"`
	// Address is where the site was when it last booted for actions and events.
	Address Address `json:"address,omitzero"`
	// Config is a wp-config.php to load in place of the one that WordPress would find.
	Config string `json:"config,omitempty"`
	// Dir is the working directory of jobs.
	Dir string `json:"dir,omitempty"`
	// User is the id, login or email of the user whom jobs run as.
	User string `json:"user,omitempty"`
	// FileUser is the user of wp-cli.yml, which User outranks. Like that file's skips, it is only for Queuety's jobs.
	FileUser    string `json:"file_user,omitempty"`
	SkipPlugins Skip   `json:"skip_plugins,omitzero"`
	SkipThemes  Skip   `json:"skip_themes,omitzero"`
	// GuardsCron has each change to WP-Cron's events made under a lock, for a pool whose processes change them side by side.
	GuardsCron bool `json:"guards_cron,omitempty"`

	// Template is the folder through which the pool's template is asked for a fork. Without it each process is a new one.
	Template string `json:"template,omitempty"`
}

// Skip is the plugins or themes that are not to be loaded.
type Skip struct {
	All   bool     `json:"all,omitempty"`
	Names []string `json:"names,omitempty"`
}

// InNetwork is another site of the same network.
func (s Site) InNetwork(site jobs.Site) Site {
	s.URL, s.Blog, s.Address = site.URL, site.ID, s.Address.likelyOf(site)
	return s
}

// WorkingDir is Dir while that can be entered. It may be another user's home, or a release that a
// deploy has since deleted.
func (s *Site) WorkingDir() string {
	if unix.Access(s.Dir, unix.X_OK) != nil {
		return s.Path
	}
	return s.Dir
}
