package e2e

import (
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// childThatCan is a worker program that lists abilities, and then notes all that it is sent.
func (q *queue) childThatCan(abilities string) string {
	return "--child=" + q.write("child", `#!/bin/sh
echo '{"ready":{"can":[`+abilities+`],"resident":1,"memory":{"go":1}}}' >&3
exec cat <&3 >> "$LEDGER_DIR/sent"`)
}

func TestChildIsOfferedOnlyWhatItCanTake(t *testing.T) {
	q := newQueue(t)
	id := q.add(job{}, do{})
	p := q.start(q.childThatCan(`"something_later"`))
	p.awaitMetric(`worker_exits_total{reason="boot_failed"`, 2)
	p.awaitReadiness("503 workers fail to start; see the log")
	q.contains(p.log(), "cannot take Queuety's jobs")
	p.stop()
	q.lacks(q.read("sent"), "offer")
	q.equal("the job", q.state(id), "pending 0")

	q.start(q.childThatCan(`"something_later","queuety_jobs"`))
	q.await("an offer", func() bool { return strings.Contains(q.read("sent"), `{"offer":{"ids":[1]`) })
}

func TestFirstReleasesChildRunsASiteWithAWarningOrNotAtAll(t *testing.T) {
	onEachRelease(t, func(t *testing.T, release testbed.Release) {
		if release.Commit != "83a04bf" {
			t.Skip("this child loads WordPress as WP-CLI does")
		}
		q := standInOn(t)
		q.with("QUEUETY_BOOTSTRAP=")
		q.write("wp-load.php", loadsStandIn)
		const warning = "strips its iframes"
		q.lacks(q.run("doctor"), warning)

		q.with("--child=" + release.Scripted())
		q.contains(q.run("doctor"), warning)
		ran := q.add(job{}, do{})
		_, log, _ := q.try("", "flush", "--workers=2")
		q.equal("the job, and warnings", []any{q.state(ran), strings.Count(log, warning)}, "[completed 1 1]")

		left := q.addPHP("")
		for _, unknown := range []string{"--user=admin", "WP_CONFIG_PATH=wp-load.php"} {
			cause := "does not know " + strings.Split(unknown, "=")[0]
			_, log, code := q.try("", "flush", unknown)
			report, _, doctorCode := q.try("", "doctor", unknown)
			q.equal("exit statuses, and the job", []any{code, doctorCode, q.state(left)}, "[1 1 pending 0]")
			q.contains(log, cause)
			q.contains(report, cause)
		}
	})
}
