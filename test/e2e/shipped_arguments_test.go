package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func TestVariablesOutrankTheArgumentsOfShippedFiles(t *testing.T) {
	t.Parallel()
	for file, lineStart := range map[string]string{
		"Dockerfile": "CMD ", "compose.yaml": " +command: ", "kubernetes/deployment.yaml": " +args: ",
		"systemd/queuety-pool.service": "ExecStart=", "supervisord/queuety-pool.conf": "command=",
	} {
		t.Run(file, func(t *testing.T) {
			q := newQueue(t)
			text, err := os.ReadFile(filepath.Join(testbed.Root(), "deploy", file))
			q.must(err)
			line := regexp.MustCompile("(?m)^" + lineStart + ".*").FindString(string(text))
			q.with(regexp.MustCompile(`--[\w=-]+`).FindAllString(line, -1)...)
			for variable, size := range map[string]string{
				"QUEUETY_WORKERS=": `"min":2,"max":6,`, "QUEUETY_MAX_WORKERS=20": `"min":2,"max":20,`, "QUEUETY_WORKERS=1": `"min":1,"max":1,`,
			} {
				p := q.start(variable)
				p.awaitLog("pool started")
				q.contains(p.log(), size)
				p.stop()
			}
		})
	}
}

func TestAControlSocketWithoutItsDirectorySaysWhatToDo(t *testing.T) {
	q := newQueue(t)
	q.refused(1, q.path("tmp")+" must be a directory that user", "QUEUETY_CONTROL="+q.path("tmp/pool.sock"))
}
