//go:build wordpress || host

package e2e

import (
	"strings"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// companionFile is where the command puts the plugin in a site that has the usual folders.
const companionFile = "wp-content/mu-plugins/queuety-pool-companion.php"

// forCompanion is the functions with which the companion's tests play requests that overlap.
const forCompanion = `
	// Runs another request from start to end, in the middle of this one.
	function meanwhile(string $code): void {
		$program = '$_SERVER += ["HTTP_HOST" => "example.test", "REQUEST_URI" => "/"]; require "wp-load.php";' . $code;
		$options = array_map(fn ($name) => "-d opcache.$name=" . escapeshellarg(ini_get("opcache.$name")),
			['enable_cli', 'file_cache_only', 'file_cache', 'blacklist_filename']);
		passthru(PHP_BINARY . ' ' . implode(' ', $options) . ' -r ' . escapeshellarg($program), $status);
		$status === 0 || exit(1);
	}
	// A connection of the test's own, which sees only what is committed.
	function outside(string $statement): mixed {
		static $connection;
		[$host, $port] = explode(':', str_replace('p:', '', DB_HOST));
		$result = ($connection ??= new mysqli($host, DB_USER, DB_PASSWORD, DB_NAME, (int) $port))->query($statement);
		return $result === true ? null : $result->fetch_row()[0];
	}
	function row(): array {
		return unserialize(outside("SELECT option_value FROM {$GLOBALS['wpdb']->options} WHERE option_name = 'cron'"));
	}
	// Each event of the hooks that begin with "my_", and its time after T.
	function mine(?array $events = null): string {
		$found = [];
		foreach (array_filter($events ?? row(), 'is_array') as $time => $hooks) {
			foreach (preg_grep('/^my_/', array_keys($hooks)) as $hook) {
				$found[] = substr($hook, 3) . '@' . ($time - T);
			}
		}
		return implode(' ', $found);
	}
	function isMarked(string $job): bool {
		return outside("SELECT IS_USED_LOCK(CONCAT('queuety-pool ', CRC32(DATABASE()), ' ', '" . md5("{$GLOBALS['wpdb']->prefix} $job") . "'))") !== null;
	}
	function show(mixed ...$values): void {
		echo implode(' ', array_map(fn ($value) => is_string($value) ? $value : json_encode($value), $values)), ' ';
	}
	// What a runner does to the hourly event that is at T.
	function advance(string $hook): void {
		wp_schedule_event(T + 3600, 'hourly', $hook);
		wp_unschedule_event(T, $hook);
	}
	const T = 4000000000;`

func (s *site) installCompanion() {
	s.plugin("for-companion", forCompanion)
	s.contains(s.run("companion", "install"), "Installed ")
}

// overlap is a request, the events that it finds, and what it must print and leave.
type overlap struct{ name, before, request, want string }

// play runs each on a site that has no other event of the test's.
func (s *site) play(overlaps ...overlap) {
	s.Helper()
	const saved = "SELECT option_value FROM wp_options WHERE option_name = 'cron'"
	events := s.query(saved)
	for _, o := range overlaps {
		s.exec("UPDATE wp_options SET option_value = ? WHERE option_name = 'cron'", events)
		// The request's copy is then as if it had loaded after the first part.
		reload := `wp_cache_delete('alloptions', 'options'); wp_load_alloptions();`
		before := ""
		if o.before != "" {
			before = "meanwhile(" + quoted(o.before) + ");"
		}
		if got := s.php(reload + before + reload + o.request + "show(mine());"); got != o.want {
			s.Errorf("%s: got %q, want %q", o.name, got, o.want)
		}
	}
}

// fetchPage has the web server run the site's page.php.
func (s *servedSite) fetchPage() string {
	s.Helper()
	const get = `$tls = stream_context_create(['ssl' => ['cafile' => $argv[2], 'peer_name' => 'example.test'], 'http' => ['ignore_errors' => true]]);
		echo file_get_contents($argv[1], false, $tls);`
	output, err := testbed.Command("php", "-r", get, "https://"+s.web.Address+"/page.php", s.web.Certificate()).CombinedOutput()
	s.must(err)
	return strings.TrimSpace(string(output))
}
