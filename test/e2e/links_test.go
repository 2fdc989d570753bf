package e2e

import (
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

func TestReloadFollowsTheLinkThatADeployHasMoved(t *testing.T) {
	t.Parallel()
	// directoryOf is the variable PWD as a file in deploy/ sets it, with the link as its directory.
	directoryOf := func(file string) func(*queue) []string {
		return func(q *queue) []string {
			variable := regexp.MustCompile(`(?mi)^environment=(PWD=[^,\n]*)`).FindStringSubmatch(q.deployFile(file))[1]
			return []string{strings.NewReplacer("/var/www/html", q.path("current"), "%f", q.path("current"), `"`, "").Replace(variable)}
		}
	}
	for name, words := range map[string]func(*queue) []string{
		"systemd":     directoryOf(shippedUnit),
		"supervisord": directoryOf("supervisord/queuety-pool.conf"),
		"path":        func(q *queue) []string { return []string{"--path=" + q.path("current/web")} },
	} {
		t.Run(name, func(t *testing.T) {
			q := standInOn(t)
			for _, release := range []string{"old", "new"} {
				q.write(release+"/wp-cli.yml", "path: web")
				q.write(release+"/web/wp-load.php", "<?php const RELEASE = '"+release+"'; define('STARTED_IN', basename(getcwd())); ?>"+loadsStandIn)
				q.write(release+"/handlers/which", "#!/bin/sh\necho "+release+` >> "$LEDGER_DIR/ran"`)
			}
			q.must(os.Symlink("old", q.path("current")))
			cmd := q.command(append([]string{"PWD=", "QUEUETY_BOOTSTRAP=", "QUEUETY_WORKER_MAX_JOBS=1000", "--handlers=handlers"}, words(q)...)...)
			cmd.Dir = q.path("current")
			p := q.launch(cmd)
			runJobs := func() string {
				q.write("ran", "")
				q.awaitState(q.addPHP(`file_put_contents('ran', RELEASE . ' ' . STARTED_IN . ' ');`), "completed 1")
				q.awaitState(q.add(job{Handler: "which"}, do{}), "completed 1")
				return q.read("ran")
			}
			q.equal("the code, the working directory and the executable", runJobs(), "old old old\n")

			q.must(os.Symlink("new", q.path("next")))
			q.must(os.Rename(q.path("next"), q.path("current")))
			p.Signal(syscall.SIGHUP)
			p.awaitLog(`"reason":"reload"`)
			q.must(os.RemoveAll(q.path("old")))
			q.equal("the same after the reload", runJobs(), "new new new\n")
		})
	}
}
