package main

import (
	"fmt"
	"time"

	"github.com/prometheus/procfs"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

// footprint is the steady pool's parent at one moment.
type footprint struct{ residentKB, descriptors int }

// watch follows the steady pool every second, and shows progress.
func (s *soak) watch(end time.Time) {
	parent, _ := procfs.NewProc(s.slots[steadySlot].pool.Process.Pid)
	began, suspects := time.Now(), map[int]int{}
	for second := 1; time.Now().Before(end); second++ {
		time.Sleep(time.Second)
		descriptors, _ := parent.FileDescriptorsLen()
		s.footprints = append(s.footprints, footprint{testbed.Stat(parent.PID).ResidentMemory() >> 10, descriptors})
		for _, child := range testbed.Children(parent.PID) {
			// Every process is a zombie for a moment.
			if child.State == "Z" {
				if suspects[child.PID]++; suspects[child.PID] == 3 {
					s.zombies = append(s.zombies, child.PID)
				}
			}
		}
		if second%15 != 0 {
			continue
		}
		progress := "the database is down"
		if ended := s.countOnEachQueue("SELECT COUNT(*) FROM {jobs} WHERE status IN ('completed', 'buried')"); ended >= 0 {
			progress = fmt.Sprint(ended, " jobs have ended")
		}
		fmt.Printf("%7s  %4d faults, %s\n", time.Since(began).Round(time.Second), s.injected.Load(), progress)
	}
}
