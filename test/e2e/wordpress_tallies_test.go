//go:build wordpress || host

package e2e

import (
	"strconv"
	"testing"
)

func TestWordPressCronStatsOfOneSiteReadNoOtherSitesTallies(t *testing.T) {
	s := plainSiteOn(t, privateServer(t))
	s.php(event("probe_1", ""))
	s.run("flush")
	const others = 20_000
	s.must(s.db.FillTable("wp_queuety_pool_hook_tallies", others, "minute, blog, source, hook, pool, completed, failed, queued_s, durations",
		"DATE_FORMAT(UTC_TIMESTAMP() - INTERVAL (i MOD 10) MINUTE, '%Y-%m-%d %H:%i'), i + 2, 'cron', 'probe_1', 1, 1, 0, 0, '{}'"))
	rowsRead := func() int {
		count, err := strconv.Atoi(s.query("SHOW GLOBAL STATUS LIKE 'Handler_read_next'")[len("Handler_read_next "):])
		s.must(err)
		return count
	}
	before := rowsRead()
	s.contains(s.run("stats", "--source=cron", "--format=csv"), "probe_1,1,0,")
	if read := rowsRead() - before; read > others/10 {
		t.Errorf("the server read %d rows for a site that has one", read)
	}
}
