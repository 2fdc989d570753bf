//go:build wordpress

package e2e

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestWordPressSetupsThatCannotWorkAreRefused(t *testing.T) {
	s := newSite(t)
	s.refused(1, "Access denied", "SITE_DB_PASSWORD=wrong")
	s.refused(1, "connect to the database", "status", "SITE_DB_HOST="+testbed.FreeAddress())
	s.refused(2, "install php-cli", "--php=/nonexistent")
	s.refused(2, "name other tables", "--db-prefix=other_")
	s.refused(1, "not the one that it names", "--url=http://other.test")
	s.write("more-config.php", "<?php define('QUEUETY_WORKER_MAX_JOBS', 'many');")
	s.refused(2, "the site's constant QUEUETY_WORKER_MAX_JOBS")
	s.write("more-config.php", `<?php namespace Queuety; final class WebhookNotifier {}`)
	s.refused(1, "Queuety 0.22.0 is not compatible")
	s.must(os.Remove(s.path("more-config.php")))
	s.php(`update_option('active_plugins', []);`)
	s.refused(1, "not active")
}

func TestWordPressIsFoundFromBelowAndWithEveryFormOfHost(t *testing.T) {
	s := newSite(t)
	_, port, _ := strings.Cut(server.Address, ":")
	s.exec("CREATE USER IF NOT EXISTS " + testbed.User + "@localhost IDENTIFIED BY '" + testbed.Password + "'; GRANT ALL ON `q%`.* TO " + testbed.User + "@localhost")
	s.write("defaults.ini", "mysqli.default_socket="+server.Socket+"\npdo_mysql.default_socket="+server.Socket+"\nmysqli.default_port="+port+"\n")
	for _, host := range []string{server.Address, "localhost:" + server.Socket, "localhost"} {
		id := s.add(job{Handler: "php"}, do{})
		cmd := s.command("--once", "SITE_DB_HOST="+host, "PHP_INI_SCAN_DIR=:"+s.dir)
		cmd.Dir = s.path("wp-content/plugins")
		s.launch(cmd).awaitExit(0)
		s.equal(host, s.state(id), "completed 1")
	}
}

func TestWordPressClientFlagTurnsOnTLS(t *testing.T) {
	private, _ := tlsServer(t)
	s := siteOn(t, private, "wp_", `define('MYSQL_CLIENT_FLAGS', MYSQLI_CLIENT_SSL);`)
	handshakes := func() int {
		count, err := strconv.Atoi(strings.Fields(s.query("SHOW GLOBAL STATUS LIKE 'Ssl_finished_accepts'"))[1])
		s.must(err)
		return count
	}
	s.php(`Q::dispatch('php');`)
	s.run("migrate") // the tables are made on a connection of their own
	before := handshakes()
	s.run("status")
	s.equal("handshakes of WordPress and of the command", handshakes()-before, 2)
	s.contains(s.run("flush"), "1 completed")
}

// The official WordPress image has neither pcntl nor pdo_mysql.
func TestWordPressRunsOnAPHPWithFewExtensions(t *testing.T) {
	s := newSite(t)
	s.with("--php=" + s.write("lean-php", `#!/bin/sh
exec php -n -d extension=mysqlnd -d extension=mysqli -d extension=pdo -d extension=posix -d extension=ctype \
	-d disable_functions="$(php -r 'echo implode(",", get_extension_funcs("pcntl"));')" "$@"`))
	s.php(threeSteps + `->dispatch(); Q::dispatch('php', ['fault' => 'exit'])->max_attempts(1);`)
	s.contains(s.run("flush"), "3 completed", "1 buried")
	s.php(`Q::dispatch('php', ['name' => 'sleeper', 'sleep' => 2]);`)
	p := s.start()
	s.kill(s.awaitPID("pid-sleeper"), syscall.SIGTERM)
	p.stop()
	s.equal("rows", s.tally(), "completed 1 4; buried 1 1")
	s.lacks(s.read("notes"), "woken early")
}

func TestWordPressConstantsPrefixesAndTableNames(t *testing.T) {
	t.Parallel()
	s := siteOn(t, server, "acme_", `define('QUEUETY_TABLE_PREFIX', 'q_'); define('QUEUETY_TABLE_LOGS', 'diary'); define('QUEUETY_WORKER_MAX_JOBS', 7);
		define('QUEUETY_STALE_TIMEOUT', 8); define('QUEUETY_RESOURCE_QUEUE_COST_BUDGETS', ['default' => 5]);`)
	s.tables = strings.NewReplacer("{logs}", "acme_diary", "{", "acme_q_", "}", "")
	s.php(`Q::dispatch('php'); Q::dispatch('php')->cost_units(6);`)
	s.contains(s.run("flush"), "1 completed", "1 over budget")
	s.equal("events", s.events(1), "started; completed")
	report := strings.Join(strings.Fields(s.run("doctor", "QUEUETY_STALE_TIMEOUT=9")), " ")
	s.contains(report, "QUEUETY_WORKER_MAX_JOBS 7 site constant", "QUEUETY_STALE_TIMEOUT 9 variable", "QUEUETY_WORKER_SLEEP 0.05 default", "loads Queuety 0.22.0")
}

func TestWordPressBootstrapFileNeedsNoWordPress(t *testing.T) {
	s := newSite(t)
	s.write("boot.php", `<?php require '`+testbed.PluginDir()+`/vendor/autoload.php'; require '`+testbed.Root()+`/testdata/site/handlers.php';
		Queuety\Queuety::init(new Queuety\Connection(getenv('SITE_DB_HOST'), '`+s.db.Name+`', '`+testbed.User+`', getenv('SITE_DB_PASSWORD'), 'wp_'));`)
	s.php(threeSteps + `->dispatch();`)
	s.open("broken-site")
	s.contains(s.run("flush", "--bootstrap=boot.php"), "3 completed")
}

func TestWordPressMultisiteIsChosenByURL(t *testing.T) {
	s := newSite(t)
	s.becomeNetwork()
	payload := `--payload={"eval":"Probe\\note('blog' . get_current_blog_id());"}`
	s.run("dispatch", "php", payload, "--url=https://Example.test/shop")
	s.run("dispatch", "php", payload)
	s.run("flush", "--url=example.test/shop/")
	s.equal("runs", s.notes(), "[handler blog2]")
	s.equal("rows", s.query("SELECT status FROM wp_2_queuety_jobs UNION ALL SELECT status FROM {jobs}"), "completed; pending")
	s.refused(1, "not the one that it names", "--url=example.test/missing")
	s.refused(1, "--url other.test", "--url=other.test")
}

func TestWordPressOnADatabaseThatIsNotInUTC(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"-05:00", "+09:00"} {
		t.Run(zone, func(t *testing.T) {
			s := siteOn(t, privateServer(t, "--default-time-zone="+zone), "wp_", "")
			s.php(`Q::dispatch('php'); Q::dispatch('php')->delay(600); Q::dispatch('php', ['gate' => 'go']); Q::schedule('php')->every('1 hour');` + threeSteps + `->dispatch();`)
			s.start("--workers=2", shortLease, "QUEUETY_STALE_TIMEOUT=2", "--housekeeping=200ms")
			s.outlast(3)
			s.open("go")
			s.awaitRows("completed 1; pending 0; completed 1; completed 1; completed 1; completed 1", "SELECT status, attempts FROM {jobs} ORDER BY id")
			s.contains(s.run("doctor"), "hours from UTC")
		})
	}
}

func TestWordPressTablesAreWhatMigrateMakes(t *testing.T) {
	s := newSite(t)
	ours := queueOn(t, server)
	for _, table := range []string{"jobs", "logs", "queue_states", "workflows", "webhooks"} {
		s.equal(table, ours.query("SHOW CREATE TABLE {"+table+"}"), s.query("SHOW CREATE TABLE {"+table+"}"))
	}
}
