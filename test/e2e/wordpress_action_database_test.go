//go:build wordpress || host

package e2e

import (
	"fmt"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/actions"
)

const losesATransaction = `$wpdb->query('START TRANSACTION'); $enter('debit'); $lose();
	try { $enter('credit'); } catch (\Throwable) {} $wpdb->query('COMMIT');`

func TestWordPressActionThatLosesItsTransactionFails(t *testing.T) {
	s := newActionSite(t)
	ledger := s.withLedger()
	s.php(action("probe_1", ledger+losesATransaction) + action("probe_2", ledger+`$lose(); $enter('outside');`))
	s.run("flush")
	s.equal("entries", s.query(entries), "outside")
	s.equal("the actions", s.query(actionStates, "probe_1")+", "+s.query(actionStates, "probe_2"), "failed 1, complete 1")
	s.contains(s.actionLog("probe_1"), "lost inside a transaction")
}

func TestWordPressActionsThatAreReadFromOneAreThoseAfterItInTheirOrder(t *testing.T) {
	s := newActionSite(t)
	s.run("flush")
	s.exec("DELETE FROM wp_actionscheduler_actions")
	s.exec(`INSERT INTO wp_actionscheduler_actions (action_id, hook, status, priority, scheduled_date_gmt) VALUES
		(1, 'a', 'pending', 20, '2020-01-01'), (2, 'a', 'pending', 10, '2020-01-03'), (3, 'a', 'pending', 10, '2020-01-02'),
		(4, 'a', 'pending', 10, '2020-01-02'), (5, 'a', 'pending', 10, '2020-01-01'), (6, 'a', 'pending', 5, '2020-01-04')`)
	db, err := client.Open(database.Location{
		DSN: s.db.DSN(s.db.Server.Address), Tables: database.NameTables("wp_", "queuety_", nil),
		WordPress: &database.WordPress{Prefix: "wp_", NetworkPrefix: "wp_", Blog: 1},
	})
	s.must(err)
	defer db.Close()
	indexes, err := actions.ReadIndexes(t.Context(), db)
	s.must(err)
	read := func(since actions.Since) ([]actions.Action, []uint64) {
		page, err := actions.Finder{DB: db, Indexes: indexes}.Read(t.Context(), "", time.Now(), since, 10)
		s.must(err)
		var ids []uint64
		for _, action := range page.Actions {
			ids = append(ids, action.ID)
		}
		return page.Actions, ids
	}
	all, order := read(actions.Since{})
	s.equal("the whole line", order, "[6 5 3 4 2 1]")
	for i, from := range all {
		_, rest := read(actions.Since{From: &from})
		s.equal(fmt.Sprint("from action ", from.ID), rest, order[i:])
	}
}

func TestWordPressActionsRunOnceBesideAReplica(t *testing.T) {
	s := newActionSite(t)
	s.php(`update_option('action_scheduler_migration_status', 'complete');`)
	s.withReplica(hyperDB())
	for i := range 5 {
		s.php(fmt.Sprintf(`update_option('order_%d', 'paid');`, i) + action("probe", fmt.Sprintf(`note('%[1]d ' . get_option('order_%[1]d'));`, i)))
	}
	s.run("flush")
	s.equal("runs", s.sortedNotes(), "0 paid 1 paid 2 paid 3 paid 4 paid")
	s.equal("unfinished actions", s.query("SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE hook = 'probe' AND status <> 'complete'"), 0)
}
