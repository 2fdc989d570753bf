package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestReloadFollowsTheLinkThatADeployHasMoved(t *testing.T) {
	t.Parallel()
	// variablesOf is those that a file in deploy/ sets, with the link as its directory.
	variablesOf := func(file string) func(*queue) []string {
		return func(q *queue) (variables []string) {
			text, err := os.ReadFile(filepath.Join(testbed.Root(), "deploy", file))
			q.must(err)
			for _, match := range regexp.MustCompile(`(?mi)^environment=(.*)$`).FindAllStringSubmatch(string(text), -1) {
				variables = append(variables, strings.NewReplacer("/var/www/html", q.path("current"), `"`, "").Replace(match[1]))
			}
			return variables
		}
	}
	for name, words := range map[string]func(*queue) []string{
		"systemd":     variablesOf("systemd/queuety-pool.service"),
		"supervisord": variablesOf("supervisord/queuety-pool.conf"),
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
