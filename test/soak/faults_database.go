package main

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/test/testbed"
)

const (
	withinLease = lease / 2
	pastLease   = 2 * lease
	// mostAhead bounds the database's clock. The stale timeout, the expiry of the PHP jobs' locks and
	// the age at which pools forget each other's rows all lie beyond it.
	mostAhead = 12 * time.Hour
)

func (s *soak) proxyOfAnySlot(f *fault, random *rand.Rand) *testbed.Proxy {
	sl := s.anySlot(random)
	f.pools = sl.pools()
	return sl.proxy
}

func cutConnections(s *soak, f *fault, random *rand.Rand) error {
	s.proxyOfAnySlot(f, random).SetDown(false)
	return nil
}

// loseReplies breaks the next few commits of one pool, after the server has acted on them.
func loseReplies(s *soak, f *fault, random *rand.Rand) error {
	const lost = 4
	var commits atomic.Int64
	sl := s.anySlot(random)
	f.pools = sl.pools()
	defer sl.impose(func(packet []byte) testbed.Verdict {
		if bytes.HasSuffix(packet, []byte("COMMIT")) && commits.Add(1) <= lost {
			return testbed.LoseReply
		}
		return testbed.Forward
	})()
	testbed.Eventually(2*time.Second, func() bool { return commits.Load() >= lost })
	return nil
}

// outageLength is mostly within the lease, which must cost no job its run.
func outageLength(random *rand.Rand) time.Duration {
	return pick(random, lease/5, withinLease, withinLease, pastLease)
}

func partition(s *soak, f *fault, random *rand.Rand) error {
	proxy := s.proxyOfAnySlot(f, random)
	proxy.SetDown(true)
	time.Sleep(outageLength(random))
	proxy.SetDown(false)
	return nil
}

func silence(s *soak, f *fault, random *rand.Rand) error {
	proxy := s.proxyOfAnySlot(f, random)
	proxy.SetSilent(true)
	time.Sleep(outageLength(random))
	proxy.SetSilent(false)
	// Those connections stay dead, so the outage lasts until the pool has given them up.
	time.Sleep(jobs.Lease(lease).NetworkTimeout())
	proxy.SetDown(false)
	return nil
}

// holdDispatch keeps PHP from dispatching. A batch or a chain is several statements, and no pool could end half of one.
func (s *soak) holdDispatch(f *fault) (release func()) {
	s.dispatching.Lock()
	f.began = time.Now()
	return s.dispatching.Unlock
}

func killDatabase(s *soak, f *fault, _ *rand.Rand) error {
	defer s.holdDispatch(f)()
	s.db.Server.Stop(syscall.SIGKILL)
	return s.db.Server.Start()
}

func readOnlyFor(length time.Duration) func(*soak, *fault, *rand.Rand) error {
	return func(s *soak, f *fault, _ *rand.Rand) error {
		defer s.holdDispatch(f)()
		if _, err := s.db.Exec("SET GLOBAL read_only = ON"); err != nil {
			return err
		}
		time.Sleep(length)
		_, err := s.db.Exec("SET GLOBAL read_only = OFF")
		return err
	}
}

// lockTablesFor takes the locks that a dump takes.
func lockTablesFor(length time.Duration) func(*soak, *fault, *rand.Rand) error {
	return func(s *soak, f *fault, _ *rand.Rand) error {
		// Claims get to be renewed before and after, or a short outage beside the locks would count as a long one.
		time.Sleep(reconnecting)
		defer time.Sleep(reconnecting)
		defer s.holdDispatch(f)()
		conn, err := s.lockTables()
		if err != nil {
			return err
		}
		time.Sleep(length)
		_, err = conn.ExecContext(context.Background(), "UNLOCK TABLES")
		return errors.Join(err, conn.Close())
	}
}

func (s *soak) lockTables() (*sql.Conn, error) {
	var locks []string
	err := s.eachRow("SHOW TABLES", func(rows *sql.Rows) error {
		var table string
		err := rows.Scan(&table)
		locks = append(locks, table+" READ")
		return err
	})
	if err != nil {
		return nil, err
	}
	conn, err := s.db.Conn(context.Background())
	if err != nil {
		return nil, err
	}
	testbed.Eventually(time.Minute, func() bool {
		_, err = conn.ExecContext(context.Background(), "LOCK TABLES "+strings.Join(locks, ", "))
		return !dberr.Conflict(err)
	})
	if err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	return conn, nil
}

func stepClockForward(s *soak, f *fault, random *rand.Rand) error {
	step := time.Duration(50+random.IntN(21)) * time.Second
	if s.db.Server.ClockOffset()+step > mostAhead {
		f.kind = "clock back"
		return stepClockBack(s, f, random)
	}
	return s.db.Server.StepClock(step)
}

func stepClockBack(s *soak, _ *fault, random *rand.Rand) error {
	return s.db.Server.StepClock(-time.Duration(1+random.IntN(3)) * time.Second)
}
