package traffic

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// blog is the site, or one of its network.
type blog struct{ path, prefix string }

func (r *run) blogs() []blog {
	if r.Network {
		return []blog{{"/", "wp_"}, {"/second/", "wp_2_"}}
	}
	return []blog{{"/", "wp_"}}
}

// install makes a site whose only jobs in the next day are ours, and Action Scheduler's of every minute.
func (r *run) install() (*testbed.Site, error) {
	site, err := testbed.NewPlainSite(r.path("site"), r.db)
	if err != nil {
		return nil, err
	}
	_, err = r.db.Exec("CREATE TABLE soak_saved (work VARCHAR(100) PRIMARY KEY); CREATE TABLE soak_settings (id INT AUTO_INCREMENT PRIMARY KEY)")
	err = errors.Join(err, site.AddHooks(), site.AddMustUsePlugin("soak-traffic.php"), site.Configure("define('BOOT_BEGAN', hrtime(true));"))
	var plugins []string
	if r.hasActions && err == nil {
		plugins, err = []string{"action-scheduler"}, site.AddActionScheduler()
	}
	if r.Network && err == nil {
		if err = site.BecomeNetwork(); err == nil {
			_, err = site.AddSite("example.test/second/", plugins...)
		}
	}
	for _, b := range r.blogs() {
		if err == nil {
			err = r.calm(site.At("example.test" + b.path))
		}
	}
	return site, err
}

func (r *run) calm(site *testbed.Site) error {
	code := `Traffic\begin_recurring();`
	if r.hasActions {
		// It schedules its event again when it next loads.
		code += `update_option('action_scheduler_migration_status', 'complete'); as_unschedule_all_actions('action_scheduler/migration_hook');
			wp_unschedule_hook('action_scheduler_run_queue');`
	}
	if err := site.PutEventsOff(); err != nil {
		return err
	}
	_, err := site.Eval(code)
	return err
}

// spawnsCron is false only where the manual asks for DISABLE_WP_CRON.
func (r *run) spawnsCron() bool { return !r.Network || r.runner == ownRunners }

func (r *run) poolWords(words ...string) []string {
	return slices.Concat(words, r.site.Variables, []string{"--path=" + r.site.Dir, "HOME=" + r.dir, "TMPDIR=" + r.dir})
}

func (r *run) installCompanion() error {
	if output, err := testbed.Command(r.Binaries.Pool(), r.poolWords("companion", "install")...).CombinedOutput(); err != nil {
		return fmt.Errorf("install the companion: %w\n%s", err, output)
	}
	return nil
}

// startPool returns once the pool has run the recurring event, and so is at work.
func (r *run) startPool() (err error) {
	log, err := os.Create(r.path("pool.log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	words := r.poolWords("--sources=all")
	if r.Network {
		words = append(words, "--network")
	}
	cmd := testbed.Command(r.Binaries.Pool(), words...)
	cmd.Stdout, cmd.Stderr = log, log
	if r.pool, err = testbed.Start(cmd); err != nil {
		return err
	}
	return r.await("the pool's first job", func() (bool, error) {
		ledger, err := readLedger(r.path("ledger"))
		return slices.ContainsFunc(ledger, func(e entry) bool { return e.InPool }), err
	})
}

// countWaiting is how many jobs are stored or running, but for the recurring event. It asks as root, whom no pool waits for.
func (r *run) countWaiting() (waiting int, err error) {
	query := "SELECT 0"
	for _, b := range r.blogs() {
		query += " + (SELECT COUNT(*) FROM " + b.prefix + `options WHERE option_name = 'cron' AND option_value LIKE '%soak\_event%')`
		if r.hasActions {
			query += " + (SELECT COUNT(*) FROM " + b.prefix + "actionscheduler_actions WHERE hook = 'soak_action' AND status IN ('pending', 'in-progress'))"
		}
	}
	err = r.db.QueryRow(query).Scan(&waiting)
	return waiting, err
}

func (r *run) findEndedSeries() error {
	for _, b := range r.blogs() {
		var goesOn bool
		err := r.db.QueryRow(`SELECT option_value LIKE '%soak\_recurring%' FROM ` + b.prefix + "options WHERE option_name = 'cron'").Scan(&goesOn)
		if err != nil {
			return err
		}
		if !goesOn {
			r.endedSeries = append(r.endedSeries, "the recurring event of "+b.path+" has no next run")
		}
	}
	return nil
}

func (r *run) path(name string) string { return filepath.Join(r.dir, name) }
