package child

import (
	"sync"

	"github.com/queuety-pool/queuety-pool/internal/wire"
)

// orders brings together the parent's order to end a job and the means to end it. The order may come
// first, since the parent hears of a claim before the job has begun.
type orders struct {
	mu      sync.Mutex
	waiting *wire.End
	obey    func(*wire.End)
}

func (o *orders) deliver(end *wire.End) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.obey == nil {
		o.waiting = end
		return
	}
	o.obey(end)
}

// follow calls obey with the order that is waiting, and with each that comes until stop is called.
func (o *orders) follow(obey func(*wire.End)) (stop func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.waiting != nil {
		obey(o.waiting)
	}
	o.waiting, o.obey = nil, obey
	return func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.obey = nil
	}
}
