package main

import (
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// The kinds of hook job, with which their names begin. An action is of the site's one line, unless it is parallel.
const inLine, inParallel, cronEvent = "action", "parallel", "event"

// hookJob is the script of an action or an event, whose name ends in @ and its site's id. testdata/site/soak-hooks.php follows it.
type hookJob struct {
	Name, Hook string
	SleepMS    int
	Then       string
}

func hasActions() bool { return testbed.ActionSchedulerDir() != "" }

func (s *soak) addHookSources() error {
	err := errors.Join(s.site.AddHooks(), os.Mkdir(s.path("hooks"), 0o755),
		os.Symlink(filepath.Join(testbed.Root(), "testdata/site/soak-hooks.php"), filepath.Join(s.site.Dir, "wp-content/mu-plugins/soak-hooks.php")))
	if !hasActions() {
		fmt.Println("Left out: actions. Set ACTION_SCHEDULER_DIR for those.")
	} else if err == nil {
		err = s.site.AddActionScheduler()
	}
	s.sites = []soakSite{{s.site, 1, "wp_"}}
	if err == nil && s.network {
		err = s.becomeNetwork()
	}
	for _, site := range s.sitesWithRecurrences() {
		if err == nil {
			_, err = site.Eval(`SoakHooks\begin_recurring();`)
		}
	}
	return err
}

// sitesWithRecurrences leaves the later sites of a network without, so that they are closed between their bursts.
func (s *soak) sitesWithRecurrences() []soakSite {
	return s.sites[:min(len(s.sites), 2)]
}

func (s *soak) loadHooks(random *rand.Rand, end time.Time) error {
	const mostUnstarted = 60
	for made := 0; time.Now().Before(end); time.Sleep(time.Duration(300+random.IntN(1500)) * time.Millisecond) {
		if len(unstarted(script.Read(s.path("hooks")))) > mostUnstarted {
			continue
		}
		var burst []hookJob
		site := pick(random, s.sites...)
		for range 3 + random.IntN(10) {
			made++
			burst = append(burst, inventHookJob(random, made, site.id))
		}
		if err := s.dispatchHooks(site, burst); err != nil {
			return err
		}
	}
	return nil
}

func inventHookJob(random *rand.Rand, number, siteID int) hookJob {
	job := hookJob{Hook: cronEvent, SleepMS: random.IntN(20)}
	if hasActions() {
		job.Hook = pick(random, inLine, inLine, inParallel, cronEvent, cronEvent)
	}
	job.Name = fmt.Sprint(job.Hook, number, "@", siteID)
	switch roll := random.IntN(100); {
	case roll < 1:
		job.SleepMS = int((lease + time.Second).Milliseconds())
	case roll < 40:
		job.SleepMS = 200 + random.IntN(1000)
	case roll < 48:
		job.Then = pick(random, "throw", "exit", "kill")
	case roll < 65:
		job.Then = "follow"
	}
	return job
}

func (s *soak) dispatchHooks(site soakSite, burst []hookJob) error {
	s.dispatching.Lock()
	defer s.dispatching.Unlock()
	order, _ := json.Marshal(burst)
	if _, err := site.Eval(`SoakHooks\dispatch(json_decode(getenv('ORDER')));`, s.mark(), "ORDER="+string(order)); err != nil {
		return fmt.Errorf("dispatch actions and events: %w", err)
	}
	return nil
}

// countHookWork is those of the scripted actions and events that are yet to end. The recurring ones never do.
func (s *soak) countHookWork() string {
	query := `SELECT (SELECT COUNT(*) FROM {pool_hook_claims} WHERE hook <> 'soak_recurring' OR expires_at < NOW() OR pool = 0)`
	for _, site := range s.sites {
		query += ` + (SELECT COUNT(*) FROM ` + site.prefix + `options WHERE option_name = 'cron' AND option_value LIKE '%soak\_event%')`
		if hasActions() {
			query += ` + (SELECT COUNT(*) FROM ` + site.prefix + `actionscheduler_actions
				WHERE hook IN ('soak_action', 'soak_parallel') AND status IN ('pending', 'in-progress'))`
		}
	}
	return query
}

// readHooks is for after the pools have stopped.
func (s *soak) readHooks() (err error) {
	s.hooks = &hookRecord{ledger: script.Read(s.path("hooks")), actions: map[string]actionRow{}, recurrences: map[string]int{}}
	s.claims += s.count("SELECT COUNT(*) FROM {pool_hook_claims}")
	for _, site := range s.sitesWithRecurrences() {
		s.hooks.recurrences[fmt.Sprint("event@", site.id)] = s.count(`SELECT (LENGTH(option_value) - LENGTH(REPLACE(option_value, 'soak_recurring', 'soak_recurrin')))
			FROM ` + site.prefix + `options WHERE option_name = 'cron'`)
		if hasActions() {
			s.hooks.recurrences[fmt.Sprint("action@", site.id)] = s.count(`SELECT COUNT(*) FROM ` + site.prefix + `actionscheduler_actions
				WHERE hook = 'soak_recurring' AND status IN ('pending', 'in-progress')`)
		}
	}
	for _, site := range s.sites {
		if hasActions() {
			err = errors.Join(err, s.readActions(site))
		}
	}
	return err
}

func (s *soak) readActions(site soakSite) error {
	query := `SELECT JSON_UNQUOTE(JSON_EXTRACT(args, '$[0]')), action_id, status, attempts,
		(SELECT message FROM ` + site.prefix + `actionscheduler_logs l WHERE l.action_id = a.action_id ORDER BY log_id DESC LIMIT 1)
		FROM ` + site.prefix + `actionscheduler_actions a WHERE hook IN ('soak_action', 'soak_parallel')`
	return s.eachRow(query, func(rows *sql.Rows) error {
		var name string
		var row actionRow
		err := rows.Scan(&name, &row.id, &row.status, &row.attempts, &row.lastLogged)
		s.hooks.actions[name] = row
		return err
	})
}
