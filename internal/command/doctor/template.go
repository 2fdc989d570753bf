package doctor

import (
	"context"
	"errors"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/operator"
	"github.com/queuety-pool/queuety-pool/internal/php"
	"github.com/queuety-pool/queuety-pool/internal/php/template"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sites/discovery"
)

// footprint is what a site takes in memory.
type footprint struct {
	// heap is what one process loads to.
	heap int64
	// template is the size of the template with its cache, or zero if there can be none.
	template int64
	// residents is the size of one process of each resident handler.
	residents int64
}

// checkTemplate tries what the pool will do, and says what a boot then costs.
func (e *Exam) checkTemplate(ctx context.Context, t *discovery.Target) footprint {
	allNeedWordPress := len(operator.Sources.Among(t.Sources).OfWordPress()) == len(t.Sources)
	adapter := php.Adapter{DoingCron: allNeedWordPress}
	trial, err := template.Try(ctx, *t.Site, adapter, e.Settings.MemoryLimit)
	if err == nil {
		result, advice := OK, ""
		if trial.Shortage != "" {
			result, advice = Warn, "; "+trial.Shortage
		}
		e.note("pre-fork", result, "PHP processes are forks of a template: a boot takes %s and %d MB of heap, and they share %d MB%s",
			trial.Boot.Took.Round(time.Millisecond), trial.Heap>>20, trial.Size>>20, advice)
		return footprint{heap: trial.Heap, template: trial.Size}
	}
	if _, siteFails := errors.AsType[*php.BootError](err); siteFails {
		e.note("pre-fork", Fail, "the site loads in a new process, and not in a fork with OPcache: %v; set opcache.enable=0 for the command line", err)
	} else {
		e.note("pre-fork", Warn, "%v, so %s: a boot takes %s and %d MB of heap%s",
			err, template.WithoutTemplate, t.Boot.Took.Round(time.Millisecond), t.Hello.Heap>>20, howOften(e.Settings.Isolation))
	}
	return footprint{heap: t.Hello.Heap}
}

func howOften(isolation sites.Isolation) string {
	switch isolation {
	case sites.PerJob:
		return ", for every job"
	case sites.Auto:
		return ", and work left for shutdown waits for up to ten times that long"
	default:
		return ""
	}
}
