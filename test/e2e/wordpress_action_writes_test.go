//go:build wordpress

package e2e

import "testing"

func TestWordPressActionWhoseStartCannotBeWrittenStillRunsOnce(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]string{
		"refused":        `return 'UPDATE no_such_table SET a = 1';`,
		"its reply lost": `mysqli_query($GLOBALS['wpdb']->dbh, $sql); @mysqli_query($GLOBALS['wpdb']->dbh, 'KILL CONNECTION_ID()'); return $sql;`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newActionSite(t)
			s.php(recurring("probe", `note('ran');`) + action("probe_1", `note('next');`))
			s.plugin("fault", `add_action('action_scheduler_begin_execute', function ($id) {
				$isProbe = ActionScheduler::store()->fetch_action($id)->get_hook() === 'probe';
				$isProbe && add_filter('query', function ($sql) {
					if (str_contains($sql, 'attempts+1') && @mkdir(Hooked\path('struck'))) { Hooked\note('struck'); `+fault+` }
					return $sql;
				});
			});`)
			s.start()
			s.awaitNote("next")
			s.equal("runs", s.notes(), []string{"struck", "ran", "next"})
			s.equal("rows", s.query(actionStates, "probe"), "complete 1; pending 0")
		})
	}
}

func TestWordPressActionThatThrowsWhileTheDatabaseIsReadOnlyKeepsItsCause(t *testing.T) {
	needActionScheduler(t)
	s := plainSiteOn(t, privateServer(t))
	s.must(s.wp.AddActionScheduler())
	s.php(recurring("probe", `gate('throw'); throw new \Exception('no stock');`))
	p := s.start()
	s.awaitNote("at throw")
	s.exec("SET GLOBAL read_only = ON")
	s.open("throw")
	p.awaitLine("--read-only option", "mark_failure")
	s.exec("SET GLOBAL read_only = OFF")
	p.awaitLine("action failed", "no stock")
	s.equal("rows", s.query(actionStates, "probe"), "failed 1; pending 0")
	s.contains(s.actionLog("probe"), "no stock")
}
