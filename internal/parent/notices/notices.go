// Package notices tells each receiver of --notify what needs attention, once for the whole fleet.
//
// Every pool reviews, and none leads. They share a book for each receiver, and a notice is sent by the pool that has taken it from there.
// An outage cannot go through that book, so the pools agree beforehand that the oldest of them tells of one.
package notices

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/dberr"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/logonce"
	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
)

// Config is whom to tell.
type Config struct {
	Receivers []notify.Receiver
	// Queue tells this pool's queue from the others of the machine, before the site has said where that is.
	Queue string
	// Folder has the books that need no database. It is the temporary one unless it is set.
	Folder string
	// Every is the time between two looks.
	Every time.Duration
	Log   *slog.Logger
}

// Look is what the pool knows at one moment.
type Look struct {
	Sender Sender
	// Review is nil unless DB has answered.
	Review *attention.Review
	DB     *client.DB
	// Outage is set once one has lasted long enough to tell of. IsConnected says that there is none, not even a short one.
	Outage      *attention.Concern
	IsConnected bool
	// A host has no database of its own. It gives the Concerns of the receiver's sites, and says which it would have if they lasted.
	Concerns []attention.Concern
	Covers   func(attention.Concern) bool
}

// Post has a courier for each receiver, so that one which is slow delays no other.
type Post struct {
	couriers []*courier
	atWork   sync.WaitGroup
}

// Start starts them.
func Start(config Config) *Post {
	p := &Post{}
	for _, receiver := range config.Receivers {
		c := &courier{config: config, receiver: receiver, own: newOwnShelf(config, receiver.ID()), looks: make(chan Look, 1), unsettled: map[bool][]Notice{}}
		p.couriers = append(p.couriers, c)
		p.atWork.Go(c.run)
	}
	return p
}

// Tell does not block. One goroutine may call it, and then Close.
func (p *Post) Tell(look Look) {
	for _, c := range p.couriers {
		c.dropLook()
		c.looks <- look
	}
}

// Close waits for the deliveries that are under way, so that the next pool does not repeat them.
func (p *Post) Close() {
	for _, c := range p.couriers {
		c.dropLook()
		close(c.looks)
	}
	p.atWork.Wait()
}

// standInAfter is when the second pool tells of an outage too, since the first may have gone down with the database.
const standInAfter = 15 * time.Minute

type courier struct {
	config   Config
	receiver notify.Receiver
	own      *ownShelf
	looks    chan Look
	// rank counts the older pools that have the receiver, as of the last review.
	rank int
	// unsettled has what has been delivered and is yet to be struck from a book, by whether that is the shared one.
	unsettled map[bool][]Notice
	complaint logonce.Reason
}

func (c *courier) dropLook() {
	select {
	case <-c.looks:
	default:
	}
}

func (c *courier) run() {
	for l := range c.looks {
		settle := c.config.Every * 3 / 4
		if l.Covers != nil {
			c.deliver(c.own, l.Sender, func(now time.Time, b *book) (allIsWell bool) {
				b.update(now, look{l.Concerns, l.Covers, settle})
				return len(l.Concerns) == 0 && !b.hasOpen(anyConcern)
			})
			continue
		}
		var siteIsTold, othersAreOpen bool
		if l.Review != nil {
			c.rank = rankAmong(l.Review.Pools, l.Sender.Machine, c.receiver.ID())
			c.deliver(sharedShelf{l.DB, c.receiver.ID()}, l.Sender, func(now time.Time, b *book) (allIsWell bool) {
				b.update(now, look{l.Review.Concerns, l.Review.Covers, settle})
				siteIsTold = b.hasOpen(func(open attention.Concern) bool { return open.Kind == attention.Site && open.SiteID == 0 })
				othersAreOpen = b.hasOpen(anyConcern) || len(l.Review.Concerns) > 0
				return !othersAreOpen
			})
		}
		c.deliver(c.own, l.Sender, func(now time.Time, b *book) (allIsWell bool) {
			if l.Review != nil {
				b.SiteIsTold = siteIsTold
			}
			b.update(now, look{c.outageToTell(now, l.Outage, b), func(attention.Concern) bool { return l.IsConnected }, settle})
			return l.Review != nil && !othersAreOpen && !b.hasOpen(anyConcern)
		})
	}
}

func anyConcern(attention.Concern) bool { return true }

func (c *courier) outageToTell(now time.Time, outage *attention.Concern, own *book) []attention.Concern {
	if outage == nil || (outage.Kind == attention.Site && own.SiteIsTold) {
		return nil
	}
	if standsIn := c.rank == 1 && now.Sub(outage.Since) > standInAfter; c.rank == 0 || standsIn {
		return []attention.Concern{*outage}
	}
	return nil
}

func rankAmong(pools []operator.Machine, machine, receiver string) int {
	pools = slices.DeleteFunc(slices.Clone(pools), func(m operator.Machine) bool { return !m.Serves() || !slices.Contains(m.Bulletin.Receivers, receiver) })
	slices.SortFunc(pools, func(a, b operator.Machine) int {
		return cmp.Or(a.Bulletin.Began.Compare(b.Bulletin.Began), cmp.Compare(a.Machine, b.Machine))
	})
	if rank := slices.IndexFunc(pools, func(m operator.Machine) bool { return m.Machine == machine }); rank >= 0 {
		return rank
	}
	return len(pools)
}

const editTimeout = 5 * time.Second

// deliver has a book updated, and sends what that has unsent unless another pool does.
func (c *courier) deliver(on shelf, sender Sender, update func(time.Time, *book) (allIsWell bool)) {
	edit := func(change func(time.Time, *book)) error {
		ctx, cancel := context.WithTimeout(context.Background(), editTimeout)
		defer cancel()
		return on.edit(ctx, change)
	}
	_, isShared := on.(sharedShelf)
	var batch []Notice
	var allIsWell bool
	err := edit(func(now time.Time, b *book) {
		if delivered := c.unsettled[isShared]; delivered != nil {
			b.settle(now, delivered)
		}
		allIsWell, batch = update(now, b), b.take(now)
	})
	if dberr.Permanent(err) {
		c.complain("notices cannot be sent, since the database refuses their book", err)
	}
	if err != nil {
		return
	}
	delete(c.unsettled, isShared)
	if len(batch) == 0 {
		return
	}

	if err := c.receiver.Send(context.Background(), sender.Relay, sender.compose(batch, allIsWell)); err != nil {
		c.complain("a notice could not be delivered, and is tried again", err)
		batch = nil
	} else {
		c.complaint = logonce.Reason{}
		c.config.Log.Info("a notice was delivered", "to", c.receiver.String(), "notices", len(batch), "first", batch[0].Text)
	}
	if edit(func(now time.Time, b *book) { b.settle(now, batch) }) != nil {
		c.unsettled[isShared] = batch
	}
}

// complain says it once until a delivery succeeds, since the text of an error may differ each time.
func (c *courier) complain(message string, err error) {
	if c.complaint.IsNew(message) {
		c.config.Log.Warn(message, "to", c.receiver.String(), "error", jobs.CleanText(err.Error(), 1000))
	}
}
