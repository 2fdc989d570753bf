package holds

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

const (
	// The time between two looks is a tenth of the age of the youngest hold that is in a job's way, within these bounds.
	quickestLook, slowestLook = 20 * time.Millisecond, 250 * time.Millisecond
	// distantLook is that while only jobs for later are held, as after each run of an event that recurs.
	distantLook = time.Second
	// idleLook is that without a hold. Those looks only tell how old each connection is.
	idleLook = time.Minute
	// A trial may take trialTimeout, and one that has failed is not repeated for betweenTrials.
	trialTimeout, betweenTrials = 20 * time.Second, 10 * time.Second
)

// Config is the database whose connections are watched.
type Config struct {
	DB *client.DB
	// Site is any whose tables are in it.
	Site sites.Site
	// Timeout is how long a look may take.
	Timeout time.Duration
	Log     *slog.Logger
}

// Watch has the holds of all the sites of one database.
type Watch struct {
	config    Config
	wake      chan struct{}
	isDoubted atomic.Bool

	mu   sync.Mutex
	open []*Hold

	// The rest is Run's own. whyBlind is the last trial's verdict, if hasVerdict.
	list       connections
	whyBlind   string
	hasVerdict bool
	triedAt    time.Time
	// outlasters is the connections that a hold has run out on, which is logged once.
	outlasters map[uint64]bool
}

// NewWatch makes one; Run starts it.
func NewWatch(config Config) *Watch {
	return &Watch{config: config, wake: make(chan struct{}, 1), outlasters: map[uint64]bool{}}
}

// Begin holds jobs that have just been read.
func (w *Watch) Begin(arrival Arrival) *Hold {
	h := &Hold{watch: w, arrival: arrival, began: time.Now(), storers: map[uint64]uint64{}, unmarkedAt: map[uint64]time.Time{}}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = append(w.open, h)
	pace.Wake(w.wake)
	return h
}

// CodeChanged has it try again whether the list shows the site's requests.
func (w *Watch) CodeChanged() { w.isDoubted.Store(true) }

// Run looks at the connections until ctx ends. It outlasts the database.
func (w *Watch) Run(ctx context.Context) {
	for {
		w.tryIfUnsure(ctx)
		_ = w.look(ctx) // the readers of the jobs report a database that fails
		select {
		case <-ctx.Done():
			return
		case <-w.wake:
		case <-time.After(w.closeHolds(time.Now())):
		}
	}
}

func (w *Watch) tryIfUnsure(ctx context.Context) {
	if !w.isDoubted.Swap(false) && (w.hasVerdict || time.Since(w.triedAt) < betweenTrials) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	why, err := WhyBlind(ctx, w.config.Site, w.config.DB)
	w.triedAt, w.hasVerdict = time.Now(), err == nil
	if err != nil {
		return // the workers report a site that does not load
	}
	if why != "" && why != w.whyBlind {
		w.config.Log.Warn("the pool cannot see a request end, so new actions and events wait for "+Blind.String(), "why", why)
	}
	w.whyBlind = why
}

// look reads the marks after the list, so that a connection which the list has as a pool's has already marked what it stored.
func (w *Watch) look(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, w.config.Timeout)
	defer cancel()
	w.mu.Lock()
	open := slices.Clone(w.open)
	w.mu.Unlock()

	list := connections{at: time.Now()}
	if w.whyBlind == "" {
		list, err = readConnections(ctx, w.config.DB, w.list)
		if err != nil {
			return err
		}
	}
	list.isBlind = w.whyBlind != "" || !w.hasVerdict
	w.list = list

	// Only this goroutine changes a hold, so it reads them without the lock.
	awaited := make([]map[uint64]time.Time, len(open))
	var marks []Mark
	for i, h := range open {
		w.logOutlasters(h)
		awaited[i] = h.stillAwaited(list)
		marks = append(marks, h.marksToRead(awaited[i])...)
	}
	holders, err := readHolders(ctx, w.config.DB, marks)
	if err != nil {
		return err
	}
	for i, h := range open {
		w.update(h, awaited[i], holders)
	}
	return nil
}

func (w *Watch) update(h *Hold, awaited map[uint64]time.Time, holders map[Mark]uint64) {
	isFirstLook := h.awaited == nil
	w.mu.Lock()
	hasChanged := h.update(time.Now(), awaited, holders)
	w.mu.Unlock()
	if hasChanged {
		h.arrival.Changed()
	}
	if isFirstLook && len(awaited)+len(h.storers) > 0 {
		ids := slices.AppendSeq(slices.Collect(maps.Keys(awaited)), maps.Values(h.storers))
		slices.Sort(ids)
		w.config.Log.Debug("new jobs wait for the connections that may have stored them", "connections", fmt.Sprint(slices.Compact(ids)))
	}
}

func (w *Watch) logOutlasters(h *Hold) {
	for id := range w.outlasters {
		if _, isOpen := w.list.requests[id]; !isOpen {
			delete(w.outlasters, id)
		}
	}
	if w.list.at.Sub(h.began) < Longest-idleSlack {
		return
	}
	for id := range h.awaited {
		if _, isOpen := w.list.requests[id]; isOpen && !w.outlasters[id] {
			w.outlasters[id] = true
			w.config.Log.Info("new actions and events wait a minute for a connection that may have stored them; "+
				"if that is no request, give its program an account of its own", "connection", id)
		}
	}
}

// closeHolds stops watching those that are over, and returns the time until the next look.
func (w *Watch) closeHolds(now time.Time) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.open = slices.DeleteFunc(w.open, func(h *Hold) bool {
		if !h.isOver(now) {
			return false
		}
		h.arrival.Changed()
		h.arrival.Marks = nil
		return true
	})
	if len(w.open) == 0 {
		return idleLook
	}
	for _, h := range slices.Backward(w.open) {
		if h.isInTheWay {
			return min(max(now.Sub(h.began)/10, quickestLook), slowestLook)
		}
	}
	return distantLook
}
