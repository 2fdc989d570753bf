// Package codewatch notices a deploy, an update, or a change of plugins or theme, for the whole pool at once.
package codewatch

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/pace"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// A site has thousands of files. While no process has them loaded, most are looked at only atRestEvery.
const every, atRestEvery = 2 * time.Second, 2 * time.Minute

// Config is what to watch, and whom to tell.
type Config struct {
	Site sites.Site
	DB   *client.DB
	// Adapters has one for each way in which the pool boots the site now, since each loads other files.
	Adapters func() []php.Adapter
	// IsAtRest reports whether no process has run a job since then, or is waiting for one.
	IsAtRest func(ctx context.Context, since time.Time) bool
	// Boot returns a process that has left.
	Boot func(context.Context, php.Config) (*php.Process, error)
	// Hello is that of a process which began to boot at LoadedAt, in the way of LoadedWith, and was asked to list its files.
	Hello      php.Hello
	LoadedAt   time.Time
	LoadedWith php.Adapter
	// ReplaceCache is called first if OPcache must be emptied, and Changed after any change.
	ReplaceCache, Changed func()
	Log                   *slog.Logger
}

// Watch is what the site was like when its PHP processes were last replaced, which was at renewedAt.
type Watch struct {
	config     Config
	files      files
	activation activation
	renewedAt  time.Time
	// sawAllAt is when every file was last looked at.
	sawAllAt time.Time
	// listedWith is the adapters of the last listing to begin. It is nil if that has failed, or the site has changed since.
	listedWith []php.Adapter
}

// New looks at the site. It must be called before any worker boots.
func New(ctx context.Context, config Config) *Watch {
	w := &Watch{
		config: config, activation: activation{db: config.DB, tables: config.Hello.Activation, log: config.Log},
		renewedAt: config.LoadedAt, listedWith: []php.Adapter{config.LoadedWith},
	}
	w.activation.update(ctx)
	w.takeListing(listingOf(config.LoadedAt, config.Hello))
	return w
}

// Run watches until ctx ends. The boots that list the files go on beside that, since one may hang.
func (w *Watch) Run(ctx context.Context) {
	var beside sync.WaitGroup
	defer beside.Wait()
	listed, isListing := make(chan *listing, 1), false
	for {
		select {
		case <-ctx.Done():
			return
		case list := <-listed:
			isListing = false
			w.takeListing(list)
		case <-time.After(pace.UntilBeat(every)):
			w.check(ctx)
			adapters := w.config.Adapters()
			if !isListing && w.needsListing(adapters) {
				isListing, w.listedWith = true, adapters
				beside.Go(func() { listed <- w.list(ctx, adapters) })
			}
		}
	}
}

func (w *Watch) check(ctx context.Context) {
	timed, cancel := context.WithTimeout(ctx, every)
	defer cancel()
	onlyEntries := time.Since(w.sawAllAt) < atRestEvery && w.config.IsAtRest(timed, w.sawAllAt)
	if !onlyEntries {
		w.sawAllAt = time.Now()
	}
	found := w.files.update(onlyEntries)
	activationHasChanged := w.activation.update(timed)
	if activationHasChanged && found.path == "" {
		found.path = "the active plugins or theme"
	}
	w.announce(found)
}

func (w *Watch) announce(found change) {
	if found.path == "" {
		return
	}
	w.renewedAt, w.listedWith = time.Now(), nil
	if found.needsNewCache {
		w.config.ReplaceCache()
	}
	w.config.Log.Info("the site has changed, so its PHP processes are replaced", "changed", found.path)
	w.config.Changed()
}

func (w *Watch) needsListing(adapters []php.Adapter) bool {
	return !slices.Equal(w.listedWith, adapters) || w.files.anyIsOnTrial()
}

// list boots the site in each way. It returns nil if one does not load, which the workers report.
func (w *Watch) list(ctx context.Context, adapters []php.Adapter) *listing {
	began := time.Now()
	var hellos []php.Hello
	for _, adapter := range adapters {
		process, err := w.config.Boot(ctx, php.Config{Site: w.config.Site, Adapter: adapter, ListFiles: true, Log: slog.New(slog.DiscardHandler)})
		if err != nil {
			return nil
		}
		hellos = append(hellos, process.Hello)
	}
	return listingOf(began, hellos...)
}

func listingOf(began time.Time, hellos ...php.Hello) *listing {
	list := &listing{began: began, isEntry: map[string]bool{}}
	for _, hello := range hellos {
		for _, path := range slices.Concat(hello.Files, hello.EntryFiles) {
			list.isEntry[path] = list.isEntry[path] || slices.Contains(hello.EntryFiles, path)
		}
	}
	return list
}

// takeListing takes nil for one that has failed. That is tried again at the next check.
func (w *Watch) takeListing(list *listing) {
	if list == nil {
		w.listedWith = nil
		w.announce(w.files.endTrials(w.renewedAt))
		return
	}
	var found change
	w.files, found = w.files.after(*list, w.renewedAt)
	w.announce(found)
	if !w.needsListing(w.config.Adapters()) {
		w.config.Log.Debug("the site's files are watched", "files", len(w.files), "but_for", w.files.unwatched())
	}
}
