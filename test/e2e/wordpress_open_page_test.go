//go:build wordpress || host

package e2e

import (
	"strings"
	"testing"
)

func TestWordPressNetworkPageShowsNoErrorOfASiteOrAnEvent(t *testing.T) {
	n := newNetwork(t, "example.test/two/")
	n.on(1, event("probe_1", `throw new \Exception('event: `+privateText+`');`))
	n.on(2, event("probe_2", ""))
	n.plugin("broken", `if (getenv('QUEUETY_NETWORK') && get_current_blog_id() == 2) { throw new Exception('boot: `+privateText+`'); }`)
	p := n.start()
	p.awaitSection("buried", "probe_1")
	n.await("the failing site", func() bool { return strings.Contains(p.get("/?site=2"), "Its jobs wait") })
	n.contains(p.section("sites"), "example.test/two/")
	n.lacks(p.everyRoute()+p.get("/?site=1")+p.get("/?site=2"), privateText)
	p.awaitLine("example.test/two/", "boot: "+privateText)
}
