package pool

import (
	"math"

	"github.com/queuety-pool/queuety-pool/internal/parent/supervision"
)

// tightestRoom asks every limit how many children fit. One always does, or nothing would ever run.
func (p *Pool) tightestRoom() supervision.Room {
	workers := make([]supervision.Worker, len(p.children))
	for i, c := range p.children {
		workers[i] = supervision.Worker{PID: c.process.pid(), Ready: !c.readyAt.IsZero(), Busy: c.busy()}
	}
	tightest := supervision.Room{Workers: math.MaxInt}
	for _, limit := range p.config.Limits {
		if room := limit.Room(workers); room.Resource != "" && room.Workers < tightest.Workers {
			tightest = room
		}
	}
	tightest.Workers = max(tightest.Workers, 1)
	return tightest
}

// holdWithin lowers the target to what there is room for, and says so when that begins.
func (p *Pool) holdWithin(room supervision.Room, wanted int) (size int) {
	if wanted <= room.Workers {
		p.shortOf = ""
		return wanted
	}
	if p.shortOf != room.Resource {
		p.shortOf = room.Resource
		p.config.Observer.SpawnRefused(room.Resource)
		p.config.Log.Warn("not enough "+room.Resource+" for another worker", "workers", room.Workers, "wanted", wanted, "why", room.Why)
	}
	return room.Workers
}
