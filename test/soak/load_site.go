package main

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/queuety-pool/queuety-pool/test/testbed"
)

func (s *soak) loadSite(random *rand.Rand, end time.Time) error {
	for made := 0; time.Now().Before(end); time.Sleep(time.Duration(500+random.IntN(1500)) * time.Millisecond) {
		if !s.hasRoom() {
			continue
		}
		var burst []*work
		for range 4 + random.IntN(10) {
			made++
			burst = append(burst, inventWork(random, made)...)
		}
		if err := s.dispatch(burst); err != nil {
			return err
		}
	}
	return nil
}

// dispatch has PHP dispatch the work, and signal the workflows that wait. It reaches the database past the proxies.
func (s *soak) dispatch(burst []*work) error {
	s.dispatching.Lock()
	defer s.dispatching.Unlock()
	waiting, err := s.workflowsToSignal()
	if err != nil || len(burst)+len(waiting) == 0 {
		return err
	}
	names := []string{}
	for _, w := range burst {
		text, _ := json.Marshal(w)
		if err := os.WriteFile(s.path("work/"+w.name), text, 0o644); err != nil {
			return err
		}
		names = append(names, w.name)
		maps.Copy(s.wanted, w.outcomes)
		for name, p := range w.Parts {
			s.parts[w.nameOf(name)] = p
		}
	}
	order, _ := json.Marshal(map[string]any{"work": names, "signals": waiting})
	const code = `require getenv('DISPATCHER'); $order = json_decode(getenv('ORDER')); Soak\dispatch($order->work); Soak\signal($order->signals);`
	dispatcher := filepath.Join(testbed.Root(), "testdata/site/soak-dispatch.php")
	if _, err := s.site.Eval(code, s.mark(), "DISPATCHER="+dispatcher, "ORDER="+string(order)); err != nil {
		return fmt.Errorf("dispatch from PHP: %w", err)
	}
	return nil
}

// workflowsToSignal holds an awaited workflow back until its waiter waits, so that its end must wake that one.
func (s *soak) workflowsToSignal() ([]uint64, error) {
	const query = `SELECT id FROM {workflows} w WHERE status = 'waiting_for_signal'
		AND (name NOT LIKE 'awaited%' OR EXISTS (SELECT 1 FROM {workflow_dependencies} d WHERE d.dependency_workflow_id = w.id))`
	ids := []uint64{}
	err := s.eachRow(query, func(rows *sql.Rows) error {
		var id uint64
		err := rows.Scan(&id)
		ids = append(ids, id)
		return err
	})
	return ids, err
}
