// Package sitewatch notices a deploy, an update, or a change of plugins or theme, for the whole pool at once.
package sitewatch

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/handlers/php"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/changes"
)

const (
	every = 2 * time.Second
	// restlessAfter is how many boots in a row a file may change during. After that the site is taken to write it as it boots.
	restlessAfter = 3
)

// Config is what to watch, and whom to tell.
type Config struct {
	Site sites.Site
	DB   *client.DB
	// Hello is that of a process which began to boot at LoadedAt, and was asked to list its files.
	Hello    php.Hello
	LoadedAt time.Time
	// FilesChanged is called first if files have changed, and Changed after any change.
	FilesChanged, Changed func()
	Log                   *slog.Logger
}

// Watch is what the site was like when its PHP processes were last replaced.
type Watch struct {
	config     Config
	files      changes.Snapshot
	activation activation
	// changedInBoot is a file that may have changed after it was loaded, and streaks how often in a row each has.
	changedInBoot string
	streaks       map[string]int
	// listIsOld says that the site has changed, and has not loaded since to say what its files are now.
	listIsOld bool
}

// New looks at the site. It must be called before any worker boots.
func New(ctx context.Context, config Config) *Watch {
	w := &Watch{config: config, activation: activation{db: config.DB, tables: config.Hello.Activation, log: config.Log}}
	w.activation.update(ctx)
	w.takeFiles(config.Hello, config.LoadedAt)
	return w
}

// Run watches until ctx ends.
func (w *Watch) Run(ctx context.Context) {
	tick := time.NewTicker(every)
	defer tick.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-tick.C:
			w.check(ctx)
		}
	}
}

func (w *Watch) check(ctx context.Context) {
	file := w.files.Update()
	if file == "" {
		file = w.changedInBoot
	}
	w.changedInBoot = ""
	timed, cancel := context.WithTimeout(ctx, every)
	defer cancel()
	activationHasChanged := w.activation.update(timed)
	switch {
	case file != "":
		w.config.FilesChanged()
		w.announce(file)
	case activationHasChanged:
		w.announce("the active plugins or theme")
	}
	if w.listIsOld {
		w.listFiles(ctx)
	}
}

func (w *Watch) announce(what string) {
	w.config.Log.Info("the site has changed, so its PHP processes are replaced", "changed", what)
	w.config.Changed()
	w.listIsOld = true
}

// listFiles boots the site. If it does not load, the workers say so, and it is tried again at the next check.
func (w *Watch) listFiles(ctx context.Context) {
	process, err := php.Start(ctx, php.Config{Site: w.config.Site, ListFiles: true, Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		return
	}
	process.Close()
	w.takeFiles(process.Hello, process.Boot.Began)
	w.listIsOld = false
}

func (w *Watch) takeFiles(hello php.Hello, bootBegan time.Time) {
	w.files = changes.Take(slices.Concat(hello.Files, hello.EntryFiles))
	streaks := map[string]int{}
	for _, file := range w.files.ChangedSince(bootBegan) {
		streaks[file] = w.streaks[file] + 1
		if streaks[file] < restlessAfter {
			w.changedInBoot = file
			continue
		}
		delete(w.files, file)
		w.config.Log.Warn("a file of the site's code changes whenever the site boots, so it is not watched", "file", file)
	}
	w.streaks = streaks
}
