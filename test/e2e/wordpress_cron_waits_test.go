//go:build wordpress || host

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

// leavesWork is the code of a job that leaves a write for shutdown, on the connection that it has now.
const leavesWork = `$id = $GLOBALS['wpdb']->get_var('SELECT CONNECTION_ID()');
	add_action('shutdown', fn () => update_option('left', $id === $GLOBALS['wpdb']->get_var('SELECT CONNECTION_ID()') && is_readable(ABSPATH . 'index.php') ? 'done' : 'amiss'));`

const (
	workLeft  = "SELECT option_value FROM wp_options WHERE option_name = 'left'"
	slowQuery = `$GLOBALS['wpdb']->query('SELECT SLEEP(600)');`
)

// stalls answers no request, except that it begins to for the path /begun.
func stalls(w http.ResponseWriter, r *http.Request) {
	if r.URL.Path == "/begun" {
		_, _ = w.Write([]byte("begun"))
		_ = http.NewResponseController(w).Flush()
	}
	<-r.Context().Done()
}

func TestWordPressCronEventThatTimesOutInAWaitRunsItsShutdownWork(t *testing.T) {
	t.Parallel()
	for name, wait := range map[string]string{
		"a sleep":                  `sleep(600);`,
		"a query":                  slowQuery,
		"a query in a transaction": `$GLOBALS['wpdb']->query('START TRANSACTION'); update_option('half', 'saved');` + slowQuery,
		"a query that throws":      `mysqli_report(MYSQLI_REPORT_STRICT | MYSQLI_REPORT_ERROR); try { $GLOBALS['wpdb']->query('SELECT 1 FROM wp_options WHERE SLEEP(600)'); } catch (\Throwable) { sleep(600); }`,
		"its own connection":       `(new \wpdb(DB_USER, DB_PASSWORD, DB_NAME, DB_HOST))->query('SELECT SLEEP(60)');`,
		"a socket":                 `$pair = stream_socket_pair(1, 1, 0); fread($pair[0], 1);`,
		"a request":                `wp_remote_get('URL/', ['timeout' => 600]);`,
		"half a response":          `wp_remote_get('URL/begun', ['timeout' => 600]);`,
		"a request over TLS":       `wp_remote_get('URL/', ['timeout' => 600, 'sslverify' => false]);`,
		"a stream":                 `file_get_contents('URL/');`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newPlainSite(t)
			remote := httptest.NewUnstartedServer(http.HandlerFunc(stalls))
			if strings.HasSuffix(name, "TLS") {
				remote.StartTLS()
			} else {
				remote.Start()
			}
			defer remote.Close()
			defer remote.CloseClientConnections()
			s.php(event("probe", leavesWork+`note('waits');`+strings.ReplaceAll(wait, "URL", remote.URL)+`note('went on');`))
			p := s.start("--timeouts=probe=2s")
			p.awaitLine("event failed", "timeout of 2s")
			s.equal("the work left for shutdown", s.query(workLeft), "done")
			s.equal("notes", s.notes(), []string{"waits"})
			s.equal("what it had not committed", s.query("SELECT option_value FROM wp_options WHERE option_name = 'half'"), "")
		})
	}
}

func TestWordPressCronEventThatIsCancelledInAQueryRunsItsShutdownWork(t *testing.T) {
	s := newPlainSite(t)
	s.php(event("probe", leavesWork+slowQuery+`note('went on');`))
	p := s.start()
	s.awaitRows("1", "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE db = DATABASE() AND info = 'SELECT SLEEP(600)'")
	s.run("cancel", s.query("SELECT job_id FROM wp_queuety_pool_hook_claims WHERE hook = 'probe'"), "--source=cron")
	p.awaitLog("Cancelled by an operator")
	s.equal("the work left for shutdown", s.query(workLeft), "done")
	s.equal("notes", s.read("notes"), "")
}
