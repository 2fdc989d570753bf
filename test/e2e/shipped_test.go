package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const (
	shippedUnit = "systemd/queuety-pool@.service"
	shippedPod  = "kubernetes/base/deployment.yaml"
)

func (q *queue) deployFile(name string) string {
	text, err := os.ReadFile(filepath.Join(testbed.Root(), "deploy", name))
	q.must(err)
	return string(text)
}

func TestVariablesOutrankTheDefaultsOfShippedFiles(t *testing.T) {
	q := newQueue(t)
	defaultsOf := func(file string) string {
		return regexp.MustCompile(`QUEUETY_DEFAULT(?:="?|: |\s+value: )([^"\n]+)`).FindStringSubmatch(q.deployFile(file))[1]
	}
	for _, file := range []string{"Dockerfile", "compose.yaml", shippedPod, "supervisord/queuety-pool.conf"} {
		q.equal("the defaults of "+file, defaultsOf(file), defaultsOf(shippedUnit))
	}
	q.with("QUEUETY_SOURCES=all", "QUEUETY_DEFAULT="+defaultsOf(shippedUnit))
	for variable, size := range map[string]string{
		"QUEUETY_WORKERS=": `"min":2,"max":6,`, "QUEUETY_MAX_WORKERS=20": `"min":2,"max":20,`, "QUEUETY_WORKERS=1": `"min":1,"max":1,`,
	} {
		p := q.start(variable)
		p.awaitLog("pool started")
		q.contains(p.log(), size)
		p.stop()
	}
	q.equal("a default that deletes rows", strings.Contains(defaultsOf(shippedUnit), "retain"), false)
	q.contains(q.run("migrate"), "The tables are ready")
}

func TestShippedFilesLetAJobReachItsOwnTimeout(t *testing.T) {
	const actionS, shutdownHooksS = 3600, 300
	q := newQueue(t)
	for file, setting := range map[string]string{
		"compose.yaml": "stop_grace_period: ", shippedPod: "terminationGracePeriodSeconds: ",
		shippedUnit: "TimeoutStopSec=", "supervisord/queuety-pool.conf": "stopwaitsecs=",
	} {
		q.lacks(q.deployFile(file), "drain-timeout")
		grace, err := strconv.Atoi(regexp.MustCompile(setting + `(\d+)s?\n`).FindStringSubmatch(q.deployFile(file))[1])
		q.must(err)
		q.equal(file+" waits for a job and its shutdown hooks", grace > actionS+shutdownHooksS, true)
	}
}

func TestAControlSocketWithoutItsDirectorySaysWhatToDo(t *testing.T) {
	q := newQueue(t)
	q.refused(1, q.path("tmp")+" must be a directory that user", "QUEUETY_CONTROL="+q.path("tmp/pool.sock"))
}

func TestJobsThatALimitHoldsBackAskForNoPod(t *testing.T) {
	q := newQueue(t)
	q.addMany(3, job{}, do{Gate: "go"})
	q.addMany(5, job{Group: "single", GroupLimit: 1}, do{})
	p := q.start()
	q.await("two free jobs and one of the group", func() bool {
		return p.metric(`workers{state="busy"`) == 1 && p.metric("backlog_claimable") == 7 && p.metric("backlog_startable") == 3
	})
	q.open("go")
	q.awaitEmpty()
	q.contains(p.get("/metrics"), "queuety_backlog_startable 0")
}
