package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// This file has a pool and Action Scheduler's own runner work off the same backlog of a shop.

const (
	orders = 500
	// An order has one webhook, and a mail each to the customer and the owner.
	mailsPerOrder = 2

	quickOrders = "orders"
	slowOrders  = "orders with slow receivers"
	byPool      = ", pool"
	byCrontab   = ", crontab"

	slowReceiver = 200 * time.Millisecond
	// webhooksAtOnce has a worker each, beside one for the other actions.
	webhooksAtOnce = 8
)

func orderTrials() []trial {
	if testbed.WooCommerceDir() == "" {
		return nil
	}
	return []trial{{name: quickOrders, run: compareCostOfOrders}, {name: slowOrders, run: compareTimeOfOrders, once: true}}
}

func orderTargets() []target {
	return append(usageTargets(quickOrders+byPool, quickOrders+byCrontab, "ms of CPU an action", 0.8),
		target{figure: quickOrders + byPool + ": time", against: quickOrders + byCrontab + ": time", unit: "s"},
		target{figure: slowOrders + byPool, against: slowOrders + byCrontab, unit: "s", most: 0.25})
}

// backloggedShop can be put back to the moment after its orders came in.
type backloggedShop struct {
	*servedSite
	snapshot  *testbed.Snapshot
	delay     atomic.Int64
	delivered atomic.Int64
	actions   float64
}

func (b *bench) backloggedShop() *backloggedShop {
	if b.shop != nil {
		return b.shop
	}
	requireLoopbackOnly()
	q := b.plainSite(quickOrders, b.server)
	must(q.site.AddHooks())
	must(q.site.AddMustUsePlugin("bench-orders.php"))
	must(q.site.AddWooCommerce())
	q.eval(`update_option('action_scheduler_migration_status', 'complete');`)
	s := &backloggedShop{servedSite: serve(q)}
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		time.Sleep(time.Duration(s.delay.Load()))
		if isPing := request.Header.Get("X-WC-Webhook-Topic") == ""; !isPing {
			s.delivered.Add(1)
		}
	}))
	b.shop, b.closers = s, append(b.closers, receiver.Close, s.close)

	must(testbed.Command(b.binaries.Pool(), q.words("flush", "--sources=all")...).Run()) // the jobs that a new shop begins with
	must(q.site.PutEventsOff())
	q.eval(fmt.Sprintf(`Bench\add_webhook('%s');`, receiver.URL))
	q.eval(fmt.Sprintf(`Bench\add_orders(%d); wp_unschedule_hook('action_scheduler_run_queue');`, orders)) // which then is due at once
	await("the last import to be due", func() bool {
		return q.number(pendingActions+"scheduled_date_gmt BETWEEN UTC_TIMESTAMP() AND UTC_TIMESTAMP() + INTERVAL 10 SECOND") == 0
	})
	s.actions = q.number(pendingActions + "scheduled_date_gmt <= UTC_TIMESTAMP()")
	must(s.web.Get("/wp-login.php")) // PHP-FPM compiles the site
	var err error
	s.snapshot, err = testbed.NewSnapshot(filepath.Join(q.dir, "wp-content/uploads"), q.Database)
	must(err)
	b.closers = append(b.closers, s.snapshot.Close)
	must(s.snapshot.Save())
	return s
}

const pendingActions = "SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE status = 'pending' AND "

func compareCostOfOrders(b *bench, name string) {
	s := b.backloggedShop()
	for _, way := range []string{byPool, byCrontab} {
		s.reset(0)
		before := s.usage()
		b.note(name+way+": time", s.workOff(way).Seconds())
		s.noteUsage(name+way, before, s.actions)
		s.finish()
	}
}

func compareTimeOfOrders(b *bench, name string) {
	s := b.backloggedShop()
	flags := []string{fmt.Sprint("--parallel=woocommerce_deliver_webhook_async=", webhooksAtOnce), fmt.Sprint("--max-workers=", webhooksAtOnce+1)}
	for _, way := range []string{byPool, byCrontab} {
		s.reset(slowReceiver)
		b.note(name+way, s.workOff(way, flags...).Seconds())
		s.finish()
	}
}

func (s *backloggedShop) reset(receiverTakes time.Duration) {
	must(s.snapshot.Restore())
	s.exec("ANALYZE TABLE wp_actionscheduler_actions")
	must(os.WriteFile(filepath.Join(s.dir, "mails"), nil, 0o644))
	s.delay.Store(int64(receiverTakes))
	s.delivered.Store(0)
	s.bench.awaitQuietServer()
}

// workOff counts a pool's start, and lets the site's own runner begin again as soon as it has ended.
func (s *backloggedShop) workOff(way string, flags ...string) time.Duration {
	const unfinished = `SELECT EXISTS (SELECT 1 FROM wp_actionscheduler_actions
		WHERE status IN ('pending', 'in-progress') AND scheduled_date_gmt <= UTC_TIMESTAMP())`
	began := time.Now()
	if way == byPool {
		s.servePool(1, flags...)
	}
	for s.number(unfinished) > 0 {
		if time.Since(began) > 10*time.Minute {
			panic("gave up waiting for the orders' actions")
		}
		if way == byCrontab {
			s.callCron()
		}
		time.Sleep(100 * time.Millisecond)
	}
	return time.Since(began)
}

// finish keeps a runner that has left work undone from counting as cheap.
func (s *backloggedShop) finish() {
	s.stopPool()
	await("the shop's requests to end", s.web.Web.Idle)
	mails, err := os.ReadFile(filepath.Join(s.dir, "mails"))
	must(err)
	webhooks, imported := s.delivered.Load(), s.number("SELECT COUNT(*) FROM wp_wc_order_stats")
	if webhooks != orders || len(mails) != mailsPerOrder*orders || imported != orders {
		panic(fmt.Sprintf("%d orders have had %d webhooks, %d mails and %v imports", orders, webhooks, len(mails), imported))
	}
}
