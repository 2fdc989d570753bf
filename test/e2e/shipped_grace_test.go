package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestShippedFilesLetAJobReachItsOwnTimeout(t *testing.T) {
	const actionS, shutdownHooksS = 3600, 300
	q := newQueue(t)
	for file, setting := range map[string]string{
		"compose.yaml": "stop_grace_period: ", "kubernetes/deployment.yaml": "terminationGracePeriodSeconds: ",
		"systemd/queuety-pool.service": "TimeoutStopSec=", "supervisord/queuety-pool.conf": "stopwaitsecs=",
	} {
		text, err := os.ReadFile(filepath.Join(testbed.Root(), "deploy", file))
		q.must(err)
		q.lacks(string(text), "drain-timeout")
		grace, err := strconv.Atoi(regexp.MustCompile(setting + `(\d+)s?\n`).FindStringSubmatch(string(text))[1])
		q.must(err)
		q.equal(file+" waits for a job and its shutdown hooks", grace > actionS+shutdownHooksS, true)
	}
}
