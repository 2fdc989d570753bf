package console

import (
	"crypto/rand"
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"
)

const sessionLife, mostSessions = 12 * time.Hour, 1000

// sessions has when each ends. They are kept by their hashes, so that the time of a look-up says nothing of a key.
type sessions struct {
	mu   sync.Mutex
	ends map[[sha256.Size]byte]time.Time
}

// begin ends the oldest if there are too many.
func (s *sessions) begin() (key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ends == nil {
		s.ends = map[[sha256.Size]byte]time.Time{}
	}
	if len(s.ends) == mostSessions {
		delete(s.ends, slices.MinFunc(slices.Collect(maps.Keys(s.ends)), func(a, b [sha256.Size]byte) int { return s.ends[a].Compare(s.ends[b]) }))
	}
	key = rand.Text()
	s.ends[sha256.Sum256([]byte(key))] = time.Now().Add(sessionLife)
	return key
}

func (s *sessions) has(key string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Now().Before(s.ends[sha256.Sum256([]byte(key))])
}

func (s *sessions) end(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.ends, sha256.Sum256([]byte(key)))
}
