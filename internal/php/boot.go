package php

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// bootAnswer is the first line from a process.
type bootAnswer struct {
	Hello        *Hello        `json:"hello"`
	BootFailed   *BootError    `json:"boot_failed"`
	OtherAddress *otherAddress `json:"other_address"`
}

// Hello is what a process says of the site that it has loaded.
type Hello struct {
	// Constants is the QUEUETY_ constants that the site defines.
	Constants  map[string]json.RawMessage `json:"constants"`
	PHPVersion string                     `json:"php_version"`
	Heap       int64                      `json:"heap"`
	// Connection is that of a Condition, and HasStoredJobs says that the boot has stored actions or events, which wait for the process's end.
	Connection    uint64 `json:"connection"`
	HasStoredJobs bool   `json:"has_stored_jobs"`
	// SiteInNetwork is the URL that selects the site, if it is one of a network.
	SiteInNetwork string `json:"site_in_network"`
	// EntryFiles are the few files of which a deploy or an update changes one, and Files all that the boot has loaded, if asked for.
	EntryFiles []string `json:"entry_files"`
	Files      []string `json:"files"`
	// Activation is nil without WordPress.
	Activation *Activation `json:"activation"`
	// Adapter is what the adapter has found, in its own terms.
	Adapter json.RawMessage `json:"adapter"`
}

// Activation is the tables that say which plugins, theme and sites are active, and what a boot has made of them.
type Activation struct {
	Database string `json:"database"`
	Options  string `json:"options"`
	// NetworkOptions and Sites are empty outside a network.
	NetworkOptions string `json:"network_options"`
	Sites          string `json:"sites"`
	// MainFiles has one file of each plugin and theme that has been loaded.
	MainFiles []string `json:"main_files"`
}

// SpoilIfFilesHaveGone looks whether a plugin or theme that the process has loaded is no longer there, as while it is being
// replaced. A job would then fail as it loads more of it. Only a new boot can tell whether to wait or to go on without it.
func (p *Process) SpoilIfFilesHaveGone() (haveGone bool) {
	if p.Hello.Activation == nil {
		return false
	}
	isGone := func(file string) bool { return errors.Is(unix.Access(file, unix.F_OK), unix.ENOENT) }
	haveGone = slices.ContainsFunc(p.Hello.Activation.MainFiles, isGone)
	if haveGone {
		p.condition.Spoiled = FilesHaveGone
	}
	return haveGone
}

// FilesHaveGone is what to say of that.
const FilesHaveGone = "the files of a plugin or theme have gone"

// Database is a database as the site reaches it.
type Database struct {
	database.Login
	Prefix string `json:"prefix"`
}

// ConfigFacts is what a boot that has failed had learnt from wp-config.php.
type ConfigFacts struct {
	// Database is nil if it had not got as far.
	Database  *Database `json:"database"`
	Files     []string  `json:"config_files"`
	IsNetwork bool      `json:"is_network"`
}

// ReadConfig loads no plugin, and so works where the site does not. It is zero if wp-config.php cannot be read either.
func ReadConfig(ctx context.Context, site sites.Site) ConfigFacts {
	process, err := Start(ctx, Config{Site: site, readsOnlyConfig: true, Log: slog.New(slog.DiscardHandler)})
	if boot, failed := errors.AsType[*BootError](err); failed {
		return boot.ConfigFacts
	}
	if err == nil { // it is no WordPress
		process.Close()
	}
	return ConfigFacts{}
}

// BootError says why a site did not load.
type BootError struct {
	Message string `json:"message"`
	// Refused says that waiting will not help: the plugin is missing, or the site is the wrong one.
	Refused bool `json:"refused"`
	// InMaintenance says that WordPress is being updated, or a plugin or theme replaced, which is routine.
	InMaintenance bool `json:"in_maintenance"`
	// HasExited says that the site's own code has called exit().
	HasExited bool `json:"has_exited"`
	ConfigFacts
	// Advice is a clause to follow the cause, with its punctuation.
	Advice string `json:"-"`
}

func (e *BootError) Error() string { return e.Message + e.Advice }

// IsBootError reports whether err says that the site did not load.
func IsBootError(err error) bool {
	_, is := errors.AsType[*BootError](err)
	return is
}

// IsMaintenance reports whether err says that the site did not load because it is being updated.
func IsMaintenance(err error) bool {
	boot, is := errors.AsType[*BootError](err)
	return is && boot.InMaintenance
}

// LogLevel is the level at which to log err: the usual one, unless it is only that.
func LogLevel(err error, usual slog.Level) slog.Level {
	if IsMaintenance(err) {
		return slog.LevelInfo
	}
	return usual
}

// IsSame reports whether both are one database, whoever logs in.
func (d *Database) IsSame(other *Database) bool {
	return d.Network == other.Network && d.Address == other.Address && d.Name == other.Name
}
