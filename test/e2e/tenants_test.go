//go:build wordpress || host

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
	"github.com/queuety-pool/queuety-pool/test/testbed/script"
)

// This file has what the tests of a host share.

var modelSite = sync.OnceValues(func() (*testbed.Model, error) {
	return testbed.NewModel(filepath.Join(string(binaries), "model"), server)
})

// machine has sites of different users in its folder www.
type machine struct {
	*queue
}

func newMachine(t *testing.T) machine {
	t.Parallel()
	return machineFor(t)
}

func machineFor(t *testing.T) machine {
	if os.Geteuid() != 0 {
		t.Skip("only root can run sites as their owners")
	}
	m := machine{emptyQueue(t, server)}
	m.must(os.Chmod(m.dir, 0o755))
	m.with("QUEUETY_STATE=" + m.path("state"))
	m.configure()
	t.Cleanup(func() {
		for _, p := range m.pools {
			m.lacks(p.log(), "DATA RACE")
		}
	})
	return m
}

// configure writes the host's file. Its first three lines name all sites, and those lines follow.
func (m machine) configure(lines ...string) {
	m.write("host.yaml", fmt.Sprintf("defaults: {env: {%s: %s}}\nsites:\n- %s\n", script.DirVariable, m.dir, m.path("www/*"))+strings.Join(lines, "\n"))
}

// tenant has its notes and gates in its own folder.
type tenant struct {
	*site
	*testbed.Tenant
}

func (m machine) add(name string) tenant { return m.addOn(name, server) }

func (m machine) addOn(name string, on *testbed.Server) tenant {
	m.Helper()
	model, err := modelSite()
	m.must(err)
	added, err := model.NewTenant(m.path("new/"+name), on)
	m.must(err)
	m.Cleanup(added.DB.Drop)
	m.must(os.MkdirAll(m.path("www"), 0o755))
	m.must(os.Rename(added.Dir, m.path("www/"+name))) // a host that is running must find it whole
	added.Dir = m.path("www/" + name)
	s := &site{queue: &queue{T: m.T, db: added.DB, dir: added.Dir, tables: testbed.Tables}, wp: added.Site}
	s.plugin("own-notes", `putenv('`+script.DirVariable+`=' . ABSPATH);`)
	return tenant{s, added}
}

// host is a running one.
type host struct{ *pool }

func (m machine) startHost(words ...string) host {
	m.Helper()
	h := host{m.start(append([]string{"host", "--config=" + m.path("host.yaml")}, words...)...)}
	h.awaitLog("sites found")
	return h
}

// row is the site's in host status, or empty.
func (h host) row(path string) siteRow {
	h.q.Helper()
	var rows []siteRow
	h.q.runJSON(&rows, "host", "status")
	if at := slices.IndexFunc(rows, func(r siteRow) bool { return r.Site == path }); at >= 0 {
		return rows[at]
	}
	return siteRow{}
}

type siteRow struct {
	Site, State, Problem string
	Failed               int
}

// awaitSite returns the site's problem, once it has that state.
func (h host) awaitSite(path, state string) (problem string) {
	h.q.Helper()
	h.q.await(path+" to be "+state, func() bool {
		time.Sleep(200 * time.Millisecond) // each look starts a process
		row := h.row(path)
		problem = row.Problem
		return row.State == state
	})
	return problem
}

// reload also has the host look for sites at once.
func (h host) reload() { h.Signal(syscall.SIGHUP) }

// later is PHP that schedules the code as an action.
func later(code string) string {
	return `as_enqueue_async_action('probe', [` + quoted(code) + `]) || exit(1);`
}
