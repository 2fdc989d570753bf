package pool

import (
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/wire"
)

func newRenewingWorld(t *testing.T, most int) (*world, *fakeWorker) {
	w := newWorld(t, 1, func(_ *world, config *Config) {
		config.Size.Min, config.Size.Max = 1, most
		config.Start.Site, config.Start.Isolation = &sites.Site{}, sites.Auto
	})
	w.settle()
	w.happen(childSpoke{w.workers[0].child, &wire.Up{Renewing: true}})
	return w, w.workers[0]
}

func TestChildThatRenewsPHPGetsNoOfferUntilItHas(t *testing.T) {
	w, worker := newRenewingWorld(t, 1)
	w.addJobs(1)
	w.settle()
	w.expect("no job runs", len(w.running()) == 0)
	w.happen(childSpoke{worker.child, &wire.Up{Renewed: &wire.Memory{}}})
	w.settle()
	w.expect("the job runs", len(w.running()) == 1)
}

func TestPoolGrowsBesideAChildThatRenewsPHP(t *testing.T) {
	w, worker := newRenewingWorld(t, 2)
	w.expect("another child runs the job", w.start(1)[0] != worker)
}

func TestChildThatRenewsPHPIsKilledOnlyIfItIsSilent(t *testing.T) {
	w, worker := newRenewingWorld(t, 1)
	w.pass(3*exitTimeout, worker)
	w.expect("it lives while it beats", !worker.killed)
	w.pass(exitTimeout + 2*tickEvery)
	w.expect("it is killed", worker.killed)
}

func TestNoProcessIsBootedAheadWithoutRoomForIt(t *testing.T) {
	w, _ := newRenewingWorld(t, 6)
	w.pool.memory.fresh.Resident = 20 * mb
	w.read(32*mb+6*20*mb+1, nil)
	w.expect("there is room", w.pool.hasRoomToBootAhead(w.now))
	w.pool.size.room = 10
	w.expect("connections for ten children are too few", !w.pool.hasRoomToBootAhead(w.now))
	w.read(32*mb+5*20*mb, nil)
	w.expect("memory for five more is too little", !w.pool.hasRoomToBootAhead(w.now))
}
