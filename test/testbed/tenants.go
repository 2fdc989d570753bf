package testbed

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
)

// This file makes the separate sites that a host serves. Only root can.

// Model is an installed site with WP-Cron and Action Scheduler, of which tenants are copies. Any user can read its code.
type Model struct {
	*Site
	// GivesOwnCode has WordPress at another real path for each tenant, so that no two share it in one OPcache.
	GivesOwnCode bool
	db           *Database
}

// NewModel installs it in dir, with those must-use plugins beside hooks.php.
func NewModel(dir string, server *Server, plugins ...string) (*Model, error) {
	db, err := server.NewDatabase()
	if err != nil {
		return nil, err
	}
	site, err := NewPlainSite(dir, db)
	if err != nil {
		return nil, err
	}
	links := []string{"wp-admin", "wp-includes", "wp-content/plugins/action-scheduler"}
	for _, plugin := range append(plugins, "hooks.php") {
		err, links = errors.Join(err, site.AddMustUsePlugin(plugin)), append(links, "wp-content/mu-plugins/"+plugin)
	}
	err = errors.Join(err, site.AddActionScheduler())
	for _, link := range links { // they lead into the checkout, which may lie in root's home
		path := filepath.Join(dir, link)
		target, linkErr := filepath.EvalSymlinks(path)
		err = errors.Join(err, linkErr, os.Remove(path), run("cp", "-R", target, path))
	}
	if err != nil {
		return nil, err
	}
	_, err = site.Eval(`update_option('action_scheduler_migration_status', 'complete');
		$wpdb->delete('wp_actionscheduler_actions', ['hook' => 'action_scheduler/migration_hook']);`)
	return &Model{Site: site, db: db}, cmp.Or(err, site.PutEventsOff())
}

func run(program string, arguments ...string) error {
	if output, err := exec.Command(program, arguments...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}

// Tenant is a site with its own user, database and login. No other user can enter its folder.
type Tenant struct {
	*Site
	DB       *Database
	UID      int
	Password string
}

// tenants counts them. Their users have no entry in /etc/passwd.
var tenants atomic.Int64

const firstTenantUID = 62000

// NewTenant copies the model to dir, and its tables to that server.
func (m *Model) NewTenant(dir string, server *Server) (*Tenant, error) {
	db, err := server.NewDatabase()
	if err != nil {
		return nil, err
	}
	t := &Tenant{Site: &Site{Dir: dir}, DB: db, UID: firstTenantUID + int(tenants.Add(1))}
	if err := cmp.Or(m.copyFiles(dir), m.copyTables(db), t.ChangeLogin()); err != nil {
		return nil, err
	}
	return t, cmp.Or(t.Own("wp-content"), t.Own("wp-config.php"), os.Chown(dir, t.UID, t.UID), os.Chmod(dir, 0o700))
}

func (m *Model) copyFiles(dir string) error {
	own, _ := filepath.Glob(filepath.Join(m.Dir, "*.php"))
	err := cmp.Or(os.MkdirAll(dir, 0o755), run("cp", slices.Concat([]string{"-a"}, own, []string{filepath.Join(m.Dir, "wp-content"), dir})...))
	for _, folder := range []string{"wp-admin", "wp-includes"} {
		if m.GivesOwnCode {
			err = cmp.Or(err, run("cp", "-al", filepath.Join(m.Dir, folder), dir))
		} else {
			err = cmp.Or(err, os.Symlink(filepath.Join(m.Dir, folder), filepath.Join(dir, folder)))
		}
	}
	return err
}

func (m *Model) copyTables(to *Database) error {
	tables, err := m.db.tableNames()
	script := lenient
	for _, table := range tables {
		var definition string
		err = errors.Join(err, m.db.QueryRow("SHOW CREATE TABLE "+table).Scan(new(string), &definition))
		script += definition + ";"
	}
	if err == nil {
		_, err = to.Exec(script)
	}
	for _, table := range tables {
		err = cmp.Or(err, m.CopyRows(table, to))
	}
	return err
}

// CopyRows puts the rows of one of the model's tables in place of those that have the same keys.
func (m *Model) CopyRows(table string, to *Database) error {
	rows, err := m.db.Query("SELECT * FROM " + table)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	columns, _ := rows.Columns()
	var values []any
	for rows.Next() && err == nil {
		row := make([]any, len(columns))
		for i := range row {
			row[i] = new(*string)
		}
		err, values = rows.Scan(row...), append(values, row...)
	}
	if err = cmp.Or(err, rows.Err()); err != nil || len(values) == 0 {
		return err
	}
	oneRow := "(?" + strings.Repeat(", ?", len(columns)-1) + ")"
	_, err = to.Exec(lenient+"REPLACE INTO "+table+" VALUES "+strings.Join(slices.Repeat([]string{oneRow}, len(values)/len(columns)), ", "), values...)
	return err
}

// Own gives the tenant a file or folder of its site.
func (t *Tenant) Own(name string) error {
	return run("chown", "-hR", fmt.Sprint(t.UID, ":", t.UID), filepath.Join(t.Dir, name))
}

// ChangeLogin gives it a new password, in the server and in its wp-config.php.
func (t *Tenant) ChangeLogin() error {
	t.Password = fmt.Sprint(Password, "-", t.UID, "-", len(t.Password))
	user := fmt.Sprint("site", t.UID)
	_, err := t.DB.Exec(fmt.Sprintf(`CREATE USER IF NOT EXISTS %[1]s; ALTER USER %[1]s IDENTIFIED BY '%[2]s'; GRANT ALL ON %[3]s.* TO %[1]s`, user, t.Password, t.DB.Name))
	config := strings.NewReplacer("getenv('SITE_DB_PASSWORD')", "'"+t.Password+"'", "getenv('SITE_DB_HOST')", "'"+t.DB.Server.Address+"'").
		Replace(fmt.Sprintf(siteConfig, "", t.DB.Name, user, "wp_"))
	return cmp.Or(err, os.WriteFile(filepath.Join(t.Dir, "wp-config.php"), []byte(config), 0o600))
}
