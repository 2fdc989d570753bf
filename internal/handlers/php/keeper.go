package php

import (
	"context"

	"log/slog"

	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// Keeper has a runner of one site, and boots another when that one is spent.
type Keeper struct {
	Site   sites.Site
	Log    *slog.Logger
	runner *Runner
}

// Current is the runner if it is usable, else nil.
func (k *Keeper) Current() *Runner {
	if k.runner != nil && k.runner.Usable() {
		return k.runner
	}
	return nil
}

// Runner returns a usable runner, booting one if need be.
func (k *Keeper) Runner(ctx context.Context) (runner *Runner, err error) {
	if k.Current() == nil {
		k.Close()
		k.runner, err = Start(ctx, k.Site, k.Log)
	}
	return k.runner, err
}

// Close ends the runner, if there is one.
func (k *Keeper) Close() {
	if k.runner != nil {
		k.runner.Close()
		k.runner = nil
	}
}

// Shut is Close, with as long for the site's shutdown hooks as ctx lasts.
func (k *Keeper) Shut(ctx context.Context) {
	if k.runner != nil {
		k.runner.Shut(ctx)
		k.runner = nil
	}
}
