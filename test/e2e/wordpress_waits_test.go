//go:build wordpress

package e2e

import (
	"strings"
	"testing"
)

func TestWordPressShopKeepsItsWebhooksWhenALaterActionTimesOutInAQuery(t *testing.T) {
	s := newShop(t)
	s.withHooks()
	s.php(`$hook = new WC_Webhook(); $hook->set_topic('product.created'); $hook->set_status('active'); $hook->set_user_id(1);
		$hook->set_delivery_url('http://hooks.site.test/'); $hook->save();`)
	s.exec("DELETE FROM wp_actionscheduler_actions")
	save := action("probe", `note(getmypid()); (new \WC_Product_Simple())->save();`)
	s.php(strings.Repeat(save, 5) + action("probe_1", `note(getmypid());`+slowQuery))
	p := s.start("--sources=actions", "--isolation=worker", "--timeouts=probe_1=2s")
	p.awaitLine("action failed", "timeout of 2s")
	s.equal("jobs in the process", s.timesNoted(s.notes()[0]), 6)
	s.equal("webhooks", s.query("SELECT COUNT(*) FROM wp_actionscheduler_actions WHERE hook = 'woocommerce_deliver_webhook_async'"), 5)
}

func TestWordPressJobThatTimesOutInAQueryRunsItsShutdownWork(t *testing.T) {
	t.Parallel()
	const throws = `Queuety\Queuety::connection()->pdo()->query('SELECT 1 FROM wp_options WHERE SLEEP(600)');`
	for name, wait := range map[string]string{
		"WordPress's connection":  slowQuery,
		"the plugin's connection": throws,
		"it catches the error":    `try {` + throws + `} catch (Throwable) {}`,
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			id := s.addPHP(leavesWork + wait)
			p := s.start("--timeouts=php=2s")
			s.awaitState(id, "buried 1")
			p.stop()
			s.equal("the error", s.lastError(id), "Timeout the job ran past its timeout of 2s")
			s.equal("the work left for shutdown", s.query(workLeft), "done")
		})
	}
}
