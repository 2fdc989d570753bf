package main

import (
	"fmt"
	"os"

	"github.com/queuety-pool/queuety-pool/test/soak/hosted"
)

// runHost is the phase with separate sites under one host.
func (s *soak) runHost() error {
	if os.Geteuid() != 0 {
		fmt.Println("Left out: the host, which needs root.")
		return nil
	}
	if err := os.Chmod(s.dir, 0o755); err != nil {
		return err
	}
	record, err := hosted.Run(hosted.Options{Dir: s.path("host"), Binaries: s.binaries, Seed: s.seed, Duration: s.duration})
	if err != nil {
		return fmt.Errorf("%w; the host's ledger and log are in %s", err, s.path("host"))
	}
	fmt.Println(record.Summary())
	var checks []check
	for name, breaches := range record.Checks() {
		checks = append(checks, check{"host: " + name, breaches})
	}
	if !printChecks(checks) {
		return fmt.Errorf("a promise was broken; the host's ledger and log are in %s", s.path("host"))
	}
	return nil
}
