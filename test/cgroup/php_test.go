//go:build guest

package cgroup

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// addSite installs a real WordPress, whose jobs the stand-in for the plugin runs.
func (p *pod) addSite() {
	site, err := testbed.NewPlainSite(p.dir, p.db)
	p.must(err)
	p.write(p.dir, "wp-content/mu-plugins/standin.php", "<?php require '"+testbed.Root()+"/testdata/standin.php';")
	p.site = append(slices.Clone(site.Variables), "--path="+p.dir, "QUEUETY_WORKER_MAX_JOBS=1000",
		fmt.Sprintf(`STANDIN_DATABASE=[%q,%q,%q,%q,"wp_"]`, p.db.Server.Address, testbed.User, testbed.Password, p.db.Name))
}

func (p *pod) addPHP(code string) {
	job := store.Job{Handler: "php", Payload: fmt.Appendf(nil, `{"eval":%q}`, code), MaxAttempts: 1}
	_, err := store.Dispatch(context.Background(), p.db, store.DefaultTable, job)
	p.must(err)
}

// holdUpTo fills the heap to just under that many MB, until the gate opens.
func holdUpTo(megabytes int) string {
	return fmt.Sprintf(`$held = str_repeat('x', (%d << 20) - memory_get_usage(true)); file_put_contents('holding', 'x', FILE_APPEND);
		while (!is_file('go')) { usleep(200000); }`, megabytes-1)
}

// sizedByTheRule gives the pod what doctor asks for, and has every worker use all that it may at once.
func sizedByTheRule(p *pod) {
	const workers, most = 6, 64
	p.addSite()
	settings := []string{fmt.Sprint("--max-workers=", workers), fmt.Sprint("QUEUETY_WORKER_MAX_MEMORY=", most)}
	report, _ := p.command(append(settings, "doctor")...).CombinedOutput()
	need := regexp.MustCompile(`(?s)forks of a template.*workers need (\d+) MB`).FindSubmatch(report)
	if need == nil {
		p.Fatalf("doctor names no template and no size:\n%s", report)
	}
	p.memoryMax = string(need[1]) + "M"
	for range 2 * workers {
		p.addPHP(holdUpTo(most))
	}
	p.start(settings...)
	p.await("every worker to hold its most", func() bool { return len(read(p.dir, "holding")) == workers })
	p.finish(2 * workers)
	if log := read(p.dir, "log"); strings.Contains(log, "not enough memory") || strings.Contains(log, "memory is short") {
		p.Fatalf("the pool was short of memory:\n%s", log)
	}
}

// leakInPHPIsEnded shows that a fork's growth is charged to its job, though the fork is the template's child.
func leakInPHPIsEnded(p *pod) {
	p.addSite()
	p.addPHP(holdUpTo(30))
	p.addPHP(holdUpTo(30))
	p.addPHP(`for (;;) { $all[] = str_repeat('x', 1 << 20); usleep(50000); }`)
	p.start("--workers=3")
	p.await("the leak to be ended", func() bool {
		return p.count("status = 'buried' AND id = 3 AND error_message LIKE '%running out of memory%'") == 1
	})
	p.finish(2)
}
