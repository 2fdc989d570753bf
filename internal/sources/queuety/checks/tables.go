package checks

import (
	"context"
	"log/slog"
	"strings"

	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/sources/names"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/jobclaims"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/periodic"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/plugin"
)

// checkTables makes a child's statements on a child's connection, so that they match no row.
func checkTables(ctx context.Context, e *checkup.Exam) {
	store := jobclaims.In(e.DB)
	if e.IsNetwork || !e.Sources.Has(names.Queuety) {
		return
	}
	if err := store.Check(ctx); err != nil {
		return // doctor has said so
	}
	if unsafe, _ := store.WithoutTransactions(ctx); len(unsafe) > 0 {
		e.Note("engine", checkup.Fail, "%s has no transactions or row locks, so jobs would run twice at once; convert it to InnoDB", strings.Join(unsafe, " and "))
	}
	if e.IsReadOnly {
		return
	}
	session, err := store.Session(0)
	if err == nil {
		defer session.Close()
		err = session.RehearseAll(e.PoolTablesAreReady)
	}
	e.NoteRehearsal("claims", "claim, renew, log and settle", err)
	checkSchedules(ctx, e)
	checkPluginsTables(ctx, e)
}

// checkSchedules asks nothing of an account whose database has none.
func checkSchedules(ctx context.Context, e *checkup.Exam) {
	if !e.PoolTablesAreReady {
		return
	}
	if hasAny, err := (periodic.Table{DB: e.DB}).Rehearse(ctx); hasAny || err != nil {
		e.NoteRehearsal("schedules", "add the jobs of schedules", err)
	}
}

// checkPluginsTables has PHP try the tables that only the plugin uses, since its login may be another than ours.
func checkPluginsTables(ctx context.Context, e *checkup.Exam) {
	if e.Site == nil {
		return
	}
	var reply *plugin.Reply
	process, err := php.Start(ctx, php.Config{Site: *e.Site, Adapter: plugin.Adapter, Log: slog.New(slog.DiscardHandler)}) // what it prints has been logged once
	if err == nil {
		defer process.Close()
		reply, err = plugin.Call(ctx, process, plugin.Request{Op: plugin.OpRehearse}, nil)
	}
	switch {
	case err != nil:
		e.Note("plugin", checkup.Warn, "its tables could not be tried: %v", err)
	case reply.Error != "":
		e.Note("plugin", checkup.Warn, "its tables could not be tried: %s", reply.Error)
	case len(reply.Faults) > 0:
		e.Note("plugin", checkup.Fail, "some kinds of job would fail: %s", strings.Join(reply.Faults, "; "))
	default:
		e.Note("plugin", checkup.OK, "it can read and write all its tables")
	}
}
