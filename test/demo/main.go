// Command demo shows a pool grow, shrink and drain, on a throwaway database, and then run a site's WP-Cron. `make demo` runs it.
package main

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

type demo struct {
	db        *testbed.Database
	variables []string
	address   string
	began     time.Time
	shown     string
}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run() error {
	fmt.Println("Starting a throwaway database.")
	server, err := testbed.StartServer()
	if err != nil {
		return err
	}
	defer server.Close()
	d := &demo{address: testbed.FreeAddress()}
	if d.db, err = server.NewQueue(); err != nil {
		return err
	}

	d.variables = []string{"QUEUETY_DSN=" + d.db.DSN(server.Address), "QUEUETY_CHILD=" + inCheckout(".cache/demo/child"), "PATH=" + inCheckout("bin") + ":" + os.Getenv("PATH")}

	if err := d.growShrinkAndDrain(); err != nil {
		return err
	}
	fmt.Println("\n$ examples/bars    # was sending a machine work worth it?")
	if err := d.command(inCheckout("examples/bars")).Run(); err != nil {
		return err
	}
	return runCron(server)
}

// inCheckout counts from the working directory, where make leaves it.
func inCheckout(path string) string {
	path, _ = filepath.Abs(path)
	return path
}

func (d *demo) command(program string, words ...string) *exec.Cmd {
	cmd := testbed.Command(program, append(words, d.variables...)...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = ".", os.Stdout, os.Stderr
	return cmd
}

func (d *demo) growShrinkAndDrain() error {
	flags := []string{"--min-workers=2", "--max-workers=6", "--handlers=examples/handlers", "--listen=" + d.address}
	fmt.Printf("\n$ queuety-pool %s\n", strings.Join(flags, " "))
	pool, err := testbed.Start(d.command(inCheckout("bin/queuety-pool"), append(flags, "QUEUETY_LOG_LEVEL=warn", "QUEUETY_WORKER_POOL_IDLE_GRACE=3")...))
	if err != nil {
		return err
	}
	defer pool.Stop()
	d.began = time.Now()
	for _, act := range []struct {
		says  string
		does  func() error
		until func(busy, idle int) bool
	}{
		{"The pool starts at its minimum.", func() error { return nil }, func(_, idle int) bool { return idle == 2 }},
		{"A burst of 36 one-second jobs arrives.", d.dispatch(36, 1), func(busy, _ int) bool { return busy == 6 }},
		{"It works them off, and shrinks after the idle grace (3 s here).", func() error { return nil }, func(busy, idle int) bool { return busy == 0 && idle == 2 }},
		{"Two three-second jobs arrive.", d.dispatch(2, 3), func(busy, _ int) bool { return busy == 2 }},
		{"SIGTERM: both jobs finish first.", func() error { return pool.Process.Signal(syscall.SIGTERM) }, func(int, int) bool { return pool.Gone() }},
	} {
		fmt.Println(act.says)
		if err := act.does(); err != nil {
			return err
		}
		if !testbed.Eventually(30*time.Second, func() bool { return act.until(d.show()) }) {
			return errors.New("that did not happen")
		}
	}
	fmt.Printf("The pool has ended: %v.\n\n$ queuety-pool status\n", pool.ProcessState)
	return d.command(inCheckout("bin/queuety-pool"), "status").Run()
}

func (d *demo) dispatch(jobs, seconds int) func() error {
	return func() error {
		cmd := d.command(inCheckout("bin/queuety-pool"), "dispatch")
		cmd.Stdin, cmd.Stdout = strings.NewReader(strings.Repeat(fmt.Sprintf(`{"handler":"nap","payload":%d}`+"\n", seconds), jobs)), nil
		return cmd.Run()
	}
}

var workersMetric = regexp.MustCompile(`workers\{state="(busy|idle)"\} (\d+)`)

// show reads the pool's metrics, and draws its workers if they have changed.
func (d *demo) show() (busy, idle int) {
	response, err := http.Get("http://" + d.address + "/metrics")
	if err != nil {
		return 0, 0
	}
	defer func() { _ = response.Body.Close() }()
	metrics, _ := io.ReadAll(response.Body)
	counts := map[string]int{}
	for _, match := range workersMetric.FindAllStringSubmatch(string(metrics), -1) {
		counts[match[1]], _ = strconv.Atoi(match[2])
	}
	busy, idle = counts["busy"], counts["idle"]
	if drawing := fmt.Sprintf("%-6s  %d busy, %d idle", strings.Repeat("█", busy)+strings.Repeat("░", idle), busy, idle); drawing != d.shown && busy+idle > 0 {
		d.shown = drawing
		fmt.Printf("  %4.1fs  %s\n", time.Since(d.began).Seconds(), drawing)
	}
	return busy, idle
}
