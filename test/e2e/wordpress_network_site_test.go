//go:build wordpress || host

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// network is a multisite whose pools serve all its sites. Each boot of a site is noted in the file "boots".
type network struct {
	*site
	urls []string // by id
}

// newNetwork has the main site, and the others that are named.
func newNetwork(t *testing.T, urls ...string) *network {
	n := &network{site: newPlainSite(t), urls: []string{"", "example.test/"}}
	n.must(n.wp.BecomeNetwork())
	n.php("")
	n.must(n.wp.PutEventsOff())
	n.plugin("boots", `getenv('QUEUETY_NETWORK') && file_put_contents(getenv('LEDGER_DIR') . '/boots', get_current_blog_id() . "\n", FILE_APPEND);`)
	n.with("QUEUETY_NETWORK=on")
	for _, url := range urls {
		n.addSite(url)
	}
	return n
}

func (n *network) addSite(url string, plugins ...string) (id int) {
	added, err := n.wp.AddSite(url, plugins...)
	n.must(err)
	n.must(added.PutEventsOff())
	n.urls = append(n.urls, url)
	return len(n.urls) - 1
}

// on runs PHP with a site loaded.
func (n *network) on(id int, code string) string {
	n.Helper()
	output, err := n.wp.At(n.urls[id]).Eval(code, n.mark())
	n.must(err)
	return output
}

// boots counts those of a site that the pools have made.
func (n *network) boots(id int) int {
	return len(slices.DeleteFunc(strings.Fields(n.read("boots")), func(booted string) bool { return booted != fmt.Sprint(id) }))
}

// noteSite is the code of a job that notes a word, and the site that its process was booted for.
func noteSite(word string) string {
	return `\Hooked\note('` + word + `@' . get_current_blog_id() . (ms_is_switched() ? ' switched' : ''));`
}

// awaitRound returns once a pool has looked at every site again, by having it run an event on one.
func (n *network) awaitRound(on int) {
	n.Helper()
	for range 2 {
		word := fmt.Sprint("round", len(n.notes()))
		n.on(on, `wp_schedule_single_event(time() + 2, 'probe_9', [`+quoted(noteSite(word))+`]);`)
		n.awaitNote(fmt.Sprint(word, "@", on))
	}
}

// breakable has a site die as it boots if a file "broken" has its id, and hang there for good if a file "hung" has.
func (n *network) breakable() {
	n.plugin("breakable", `$isNamedIn = fn ($name) => getenv('QUEUETY_NETWORK') && 
			in_array(get_current_blog_id(), explode(' ', (string) @file_get_contents(getenv('LEDGER_DIR') . "/$name")));
		$isNamedIn('broken') && no_such_function();
		$isNamedIn('hung') && sleep(3600);`)
}

func (n *network) poolTables() string {
	return n.query(`SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() AND table_name LIKE '%pool%' ORDER BY CAST(table_name AS BINARY)`)
}

func (n *network) copySite2(lastID int) {
	n.must(n.db.CopySite2(len(n.urls), lastID))
	for id := len(n.urls); id <= lastID; id++ {
		n.urls = append(n.urls, fmt.Sprintf("example.test/s%d/", id))
	}
}
