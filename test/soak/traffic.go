package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/queuety-pool/queuety-pool/test/soak/traffic"
)

// sendTraffic is the phase beside a live site, which has no faults.
func (s *soak) sendTraffic() error {
	fmt.Printf("Sending traffic that stores %d jobs in each run\n", s.trafficJobs)
	found, err := traffic.Run(traffic.Options{
		Dir: s.path("traffic"), Binaries: s.binaries, Seed: s.seed, Jobs: s.trafficJobs, Network: s.trafficNetwork, Runs: s.trafficRuns,
	})
	if err != nil {
		return errors.Join(err, os.RemoveAll(s.path("traffic")))
	}
	var checks []check
	var breaches []byte
	for _, f := range found {
		c := check{f.Name, f.Breaches}
		checks = append(checks, c)
		if len(c.breaches) > 0 {
			breaches = append(breaches, c.report(len(c.breaches))...)
		}
	}
	if printChecks(checks) {
		return nil
	}
	return errors.Join(fmt.Errorf("a promise was broken; the ledgers and the logs are in %s", s.path("traffic")),
		os.WriteFile(s.path("traffic/breaches"), breaches, 0o644))
}
