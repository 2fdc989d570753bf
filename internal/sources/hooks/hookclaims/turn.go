package hookclaims

import (
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
)

// This file keeps an event from starting beside the shutdown work of earlier ones, which wp-cron.php does after its last.
// The place in the line does not last that long, so a PHP process that has run an event holds a named lock until it exits.

// turnLocks is more than one, so that events still take turns beside shutdown work that is no longer waited for.
const turnLocks = 4

// turns is what a session knows of those locks.
type turns struct {
	// holders has the connection that was last seen with each, or zero, and since has from when.
	holders [turnLocks]uint64
	since   [turnLocks]time.Time
	// chosen is the one for the held event's process.
	chosen int
}

// TurnLock names the lock that the held event's process is to take.
func (s *Session) TurnLock() string {
	s.Lock()
	defer s.Unlock()
	return s.turnLock(s.turns.chosen)
}

func (s *Session) turnLock(number int) string {
	return fmt.Sprint(s.SiteLockName(), " events ", number)
}

// mustAwaitTurn overlooks a process that has had its lock for as long as an event may run alone.
func (s *Session) mustAwaitTurn(offer *Offer) (bool, error) {
	if offer.AloneFor == 0 {
		return false, nil
	}
	if err := s.readTurns(); err != nil {
		return false, err
	}
	for i, holder := range s.turns.holders {
		if isAnothers := holder != 0 && holder != offer.Connection; isAnothers && time.Since(s.turns.since[i]) < offer.AloneFor {
			return true, nil
		}
	}
	s.turns.chosen = slices.Index(s.turns.holders[:], offer.Connection)
	if hasNone := s.turns.chosen < 0; hasNone {
		s.turns.chosen = max(slices.Index(s.turns.holders[:], 0), 0)
	}
	return false, nil
}

func (s *Session) readTurns() error {
	var holders [turnLocks]sql.Null[uint64]
	var names, into []any
	for i := range turnLocks {
		names, into = append(names, s.turnLock(i)), append(into, &holders[i])
	}
	_, err := s.Conn.One("SELECT IS_USED_LOCK(?)"+strings.Repeat(", IS_USED_LOCK(?)", turnLocks-1), names, into...)
	if hasNoNamedLocks := dberr.Permanent(err); err != nil && !hasNoNamedLocks {
		return err
	}
	for i, holder := range holders {
		if holder.V != s.turns.holders[i] {
			s.turns.holders[i], s.turns.since[i] = holder.V, time.Now()
		}
	}
	return nil
}
