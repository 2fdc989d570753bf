//go:build server

package server

import (
	"regexp"
	"strings"
	"testing"
)

// shop has a dash in its directory, which the unit's name must escape.
var shop = site{dir: "/var/www/my-shop", user: "anna"}

const (
	unit    = `'queuety-pool@var-www-my\x2dshop'`
	doctor  = "cd /var/www/my-shop && sudo queuety-pool doctor"
	journal = "journalctl --no-pager -o cat -u 'queuety-pool@*'"
)

func show(property string) string { return "systemctl show --value -p " + property + " " + unit }

// format is how a kind of package is handled. VERSION stands for its version.
type format struct{ install, remove string }

var (
	deb = format{"apt-get install -y /mnt/VERSION/queuety-pool_*_amd64.deb", "apt-get remove -y queuety-pool"}
	// Debian's rpm knows of no installed package, not even of the shell.
	rpm = format{"rpm --upgrade --nodeps /mnt/VERSION/queuety-pool-*.x86_64.rpm", "rpm --erase queuety-pool"}
)

func (f format) installVersion(g *guest, version string) {
	g.sh(strings.ReplaceAll(f.install, "VERSION", version))
}

func TestPackage(t *testing.T) {
	g := newGuest(t)
	g.layOutSite()
	g.onHost(`for version in v1.0.0 v1.0.0-2-gabc1234; do ARCHITECTURES=amd64 make dist VERSION=$version; mv dist "$FILES/$version"; done
		CGO_ENABLED=0 go build -o "$FILES/bin/worker" ./examples/child`)
	g.boot(3072)
	g.sh(`useradd --create-home anna; useradd bob
		echo '* * * * * php /var/www/other/wp-cron.php
0 0 30 2 * cd /var/www/my-shop && php wp-cron.php' | crontab -u anna -`)
	g.installSite(shop)

	g.step("an install and two commands", func(g *guest) { installAndStart(g, deb) })
	g.step("jobs run as the site's user, and can send mail", jobsRunAsOwner)
	g.step("doctor checks the unit's pool", doctorFollowsTheUnit)
	g.step("reload", reloadIsReported)
	g.step("a reboot lets a job finish", rebootDrains)
	g.step("the watchdog", watchdogRestartsAHungPool)
	g.step("no site's code runs as root or another user", unitRefusesOtherUsers)
	g.step("a site behind a link", unitIsNamedAfterTheLink)
	g.step("a Go service", goServiceRuns)
	g.step("a host", hostOutlivesItsDeath)
	g.step("upgrade of the deb", func(g *guest) { upgradeDrains(g, deb) })
	g.step("removal of the deb", func(g *guest) { removalDrains(g, deb) })
	g.step("the rpm", func(g *guest) {
		installAndStart(g, rpm)
		upgradeDrains(g, rpm)
		removalDrains(g, rpm)
	})
}

func installAndStart(g *guest, f format) {
	f.installVersion(g, "v1.0.0")
	g.contains(g.sh("man queuety-pool queuety-pool-doctor | col -b"), "TERM lets every running job finish", "--max-workers", "* matches any text")
	g.sh("ls /usr/share/bash-completion/completions/queuety-pool /usr/share/zsh/*/_queuety-pool /usr/share/doc/queuety-pool/docs/shop.md")

	report := g.sh(doctor)
	g.contains(report, "6 workers need", "the pool runs as anna", "actions ok", "cron ok",
		"crontab of anna", "0 0 30 2 * cd /var/www/my-shop && php wp-cron.php 2. Start the service", "queuety-pool companion install")
	g.sh(regexp.MustCompile(`sudo systemctl enable --now .*`).FindString(report))
	g.contains(g.sh(show("StatusText")), "ready, ") // systemctl has waited for that
}

func jobsRunAsOwner(g *guest) {
	// A mail server's sendmail is setgid or setuid, as this is.
	g.sh("install -g mail -m 2755 /usr/bin/id /usr/local/bin/setgid-id; touch /tmp/from-a-request")
	g.php(shop, `wp_schedule_single_event(time(), 'probe', ['note("event of " . exec("id -un"));']);`)
	g.enqueue(shop, `note('mail by ' . exec('setgid-id -gn') . ', ' . exec('ls /tmp/from*') . ', notify socket "' . getenv('NOTIFY_SOCKET') . '"');`)
	g.await(shop.notes(), "event of anna", `mail by mail, /tmp/from-a-request, notify socket ""`)
	g.equal("the users of its processes", g.sh("ps -o user= -p $(paste -sd, /sys/fs/cgroup$("+show("ControlGroup")+")/cgroup.procs) | sort -u"), "anna")
}

func dropIn(g *guest, name, lines string) {
	g.write("/run/systemd/system/"+name+".service.d/test.conf", "[Service]\n"+lines)
	g.sh("systemctl daemon-reload")
}

func doctorFollowsTheUnit(g *guest) {
	g.sh("crontab -r -u anna; sudo queuety-pool companion install --path=/var/www/my-shop")
	g.contains(g.sh("cd /var/www/my-shop/wp-content && runuser -u anna -- queuety-pool doctor"), "which is running, and starts at boot", "nothing is left to do")
	g.contains(g.sh("queuety-pool doctor --path=/var/www/my-shop --workers=3 '--timeouts=a b=1h'"), "3 workers need",
		`[Service] Environment="QUEUETY_TIMEOUTS=a b=1h" Environment=QUEUETY_WORKERS=3 2.`, "systemctl restart")
	g.contains(g.sh(doctor+" --unit=off --sources=cron"), "4 workers need", "cd /var/www/my-shop && queuety-pool --sources=cron")

	g.write("/run/pool.env", "# a comment\nQUEUETY_MAX_WORKERS = '9'")
	dropIn(g, "queuety-pool@", "MemoryMax=700M\nTasksMax=40\nLimitNOFILE=44\nEnvironmentFile=/run/pool.env\nExecStart=\nExecStart=/usr/bin/queuety-pool --lease=45")
	g.contains(g.sh(doctor), "9 workers need", "the limit is 700 MB", "QUEUETY_LEASE 45 flag",
		"TasksMax allows 40", "allows 44 open files", "is running with older ones", "[Service] MemoryMax=", "TasksMax=infinity", "LimitNOFILE=524288", "systemctl restart")
	g.contains(g.sh(doctor+" --timeouts=export=3h"), "TimeoutStopSec=11200")
	dropIn(g, "queuety-pool@", "ExecStart=\nExecStart=/usr/bin/queuety-pool --lease=45")
	g.contains(g.sh(doctor), "is running with older ones")
	dropIn(g, "queuety-pool@", "EnvironmentFile=/run/pool.env")
	g.contains(g.sh("chmod 600 /run/pool.env; cd /var/www/my-shop; runuser -u anna -- queuety-pool doctor"), "actions ok", "1. Run doctor as root")
	dropIn(g, "queuety-pool@", "")
}

func reloadIsReported(g *guest) {
	g.sh("kill -HUP $(" + show("MainPID") + ")")
	g.await(show("ActiveState"), "reloading")
	g.await(show("SubState"), "running")
	g.sh("systemctl reload " + unit)
	g.await(journal+` | grep -c '"reloading"'`, "2")
}

// startLongJob returns once an action waits at a gate of that name.
func startLongJob(g *guest, gate string) {
	g.sh("rm -f " + shop.uploads() + "/" + gate + " " + shop.uploads() + "/notes")
	g.enqueue(shop, "gate('"+gate+"'); update_option('"+gate+"', 'saved');")
	g.await(shop.notes(), "at "+gate)
}

func rebootDrains(g *guest) {
	// The agent is stopped early in a shutdown, so the job itself waits for a sign of that, and then for longer than the database takes to stop.
	g.enqueue(shop, `note('at reboot'); while (!is_file('/run/nologin')) { sleep(1); } sleep(20); update_option('reboot', 'saved');`)
	g.await(shop.notes(), "at reboot")
	before := g.sh(bootID)
	g.sh("systemd-run --on-active=1 systemctl reboot")
	g.awaitBoot(before)
	g.equal("actions", g.sh(actions), "complete 2")
	g.equal("what the job saved", g.sh(`mariadb -N wordpress -e "SELECT option_value FROM wp_options WHERE option_name = 'reboot'"`), "saved")
	g.php(shop, `wp_schedule_single_event(time(), 'probe', ['note("after the reboot as " . exec("id -un"));']);`)
	g.await(shop.notes(), "after the reboot as anna")
}

func watchdogRestartsAHungPool(g *guest) {
	dropIn(g, "queuety-pool@", "WatchdogSec=20\nTimeoutAbortSec=1")
	g.sh("systemctl restart " + unit)
	pid := g.sh(show("MainPID"))
	g.await("test $(ps -o etimes= "+pid+") -gt 45 && echo it has outlived the watchdog", "outlived")
	g.sh("kill -STOP " + pid)
	g.await(journal, "Watchdog timeout")
	g.await(show("NRestarts")+";"+show("SubState"), "1 running")
	dropIn(g, "queuety-pool@", "")
	g.sh("systemctl restart " + unit)
}

func unitRefusesOtherUsers(g *guest) {
	for name, c := range map[string]struct{ setUp, cause string }{
		"roots": {"mkdir wp-content", "but root owns /srv/roots/wp-content"},
		"link":  {"chown -R bob: .; ln -s /home/anna wp-content", "but anna owns /srv/link/wp-content, and bob can change /srv/link;"},
	} {
		g.sh("mkdir /srv/" + name + "; cd /srv/" + name + `; echo '<?php touch("/tmp/ran");' >wp-load.php; ` + c.setUp)
		g.sh("! systemctl start queuety-pool@srv-" + name + "; systemctl stop queuety-pool@srv-" + name)
		g.await(journal, c.cause)
		g.contains(g.sh("cd /srv/"+name+"; ! queuety-pool doctor; test ! -e /tmp/ran"), c.cause, "Mend what has failed")
	}
}

// sudo drops PWD, which is all that says how the directory was reached.
func unitIsNamedAfterTheLink(g *guest) {
	g.sh("mkdir -p /srv/linked/releases/1; cd /srv/linked; ln -s releases/1 current; ln -s releases/1 live")
	g.contains(g.sh("cd /srv/linked/live; sudo queuety-pool doctor || true"), "queuety-pool@srv-linked-live.service")
	g.contains(g.sh("cd /srv/linked/releases/1; sudo queuety-pool doctor || true"), "queuety-pool@srv-linked-current.service")
}

func goServiceRuns(g *guest) {
	g.sh(`mariadb -e "CREATE DATABASE app; CREATE USER app IDENTIFIED BY 'a/b'; GRANT ALL ON app.* TO app"
		mkdir /srv/app; cd /srv/app; cp /mnt/bin/worker .; (umask 077; echo mysql://app:a%2Fb@127.0.0.1/app >dsn)
		queuety-pool migrate --dsn-file=dsn; queuety-pool dispatch nothing --dsn-file=dsn`)
	report := g.sh("cd /srv/app; queuety-pool doctor --dsn=$(cat dsn) --child=./worker --os-user=bob")
	g.contains(report, "sudoedit /etc/queuety-pool_srv-app.env", "QUEUETY_DSN=YOUR-DSN")
	g.sh("umask 077; echo QUEUETY_DSN=$(cat /srv/app/dsn) >/etc/queuety-pool_srv-app.env")
	dropIn(g, "queuety-pool@srv-app", strings.Join(regexp.MustCompile(`Environment(File)?=.*`).FindAllString(report, -1), "\n"))
	g.sh(regexp.MustCompile(`sudo systemctl enable --now .*`).FindString(report))
	g.await(`mariadb -N app -e "SELECT status FROM wp_queuety_jobs"`, "completed")
	g.equal("its user", g.sh("ps -o user= $(systemctl show --value -p MainPID queuety-pool@srv-app)"), "bob")
	g.sh("rm /etc/queuety-pool_srv-app.env")
}

// hostOutlivesItsDeath leaves the host running with no site, for the upgrade and the removal.
func hostOutlivesItsDeath(g *guest) {
	const state = "systemctl show --value -p NRestarts -p SubState -p StatusText queuety-pool-host"
	g.sh("systemctl stop " + unit + "; ! systemctl start queuety-pool-host")
	g.await("journalctl --no-pager -o cat -u queuety-pool-host", "no site is named")
	g.sh("mkdir /etc/queuety-pool; sed 's|/htdocs||' /usr/share/doc/queuety-pool/deploy/host.yaml >/etc/queuety-pool/host.yaml")
	g.sh(regexp.MustCompile(`sudo systemctl enable --now \S+`).FindString(g.sh("queuety-pool host doctor")))
	startLongJob(g, "host")
	g.contains(g.sh("queuety-pool host status"), "/var/www/my-shop anna http://example.test working")
	g.contains(g.sh(doctor), "sudo queuety-pool host doctor /var/www/my-shop")
	g.sh("kill -KILL $(systemctl show --value -p MainPID queuety-pool-host)")
	g.await(state+" | sort | xargs", "1 ready", "running")
	g.sh("systemctl restart queuety-pool-host")
	g.php(shop, `wp_schedule_single_event(time(), 'probe', ['note("beside the long job");']);`)
	g.await(shop.notes(), "beside the long job")
	g.open(shop, "host")
	g.await(actions+" | sed 's/^complete [0-9]*$/all/'", "all")
	g.sh("echo '  - {path: /var/www/my-shop, skip: true}' >>/etc/queuety-pool/host.yaml; systemctl reload queuety-pool-host")
	g.await(`mariadb -N wordpress -e "SELECT reading FROM wp_queuety_pool_machines WHERE machine LIKE '%:host'"`, `"state":"stopped"`)
	g.sh("systemctl start " + unit)
}

func upgradeDrains(g *guest, f format) {
	startLongJob(g, "upgrade")
	f.installVersion(g, "v1.0.0-2-gabc1234")
	g.await(show("StatusText"), "draining, 1 of")
	g.open(shop, "upgrade")
	g.await("/proc/$("+show("MainPID")+")/exe version;"+show("SubState"), "v1.0.0-2-gabc1234 running")
	g.await(shop.notes(), "past upgrade")
	g.equal("actions that are not complete", g.sh(actions+" | sed 's/complete [0-9]*//'"), "")
}

func removalDrains(g *guest, f format) {
	dropIn(g, "queuety-pool@", "TimeoutStopSec=10")
	startLongJob(g, "removal")
	g.sh("rm -rf /etc/queuety-pool; systemd-run --unit=removal --remain-after-exit " + f.remove)
	g.await(show("StatusText"), "draining, 1 of")
	g.await(`test $(cut -d. -f1 /proc/uptime) -gt $(($(`+show("ActiveExitTimestampMonotonic")+`) / 1000000 + 15)) && echo past its time`, "past its time")
	g.open(shop, "removal")
	g.await("systemctl show --value -p SubState removal", "exited")
	g.equal("actions that are not complete", g.sh(actions+" | sed 's/complete [0-9]*//'"), "")
	dropIn(g, "queuety-pool@", "")
	g.equal("what is left", g.sh("systemctl stop removal; pgrep -a queuety || true; find /usr /etc -iname '*queuety*'"), "")
	g.sh(`echo '0 0 30 2 * cd /var/www/my-shop && php wp-cron.php' | crontab -u anna -; rm -f /var/www/my-shop/wp-content/mu-plugins/queuety*`)
}
