package checks

import (
	"context"
	"log/slog"
	"path/filepath"

	"github.com/queuety-pool/queuety-pool/internal/source/checkup"
	"github.com/queuety-pool/queuety-pool/internal/sources/queuety/resident"
)

// startResidents gives them no job.
func startResidents(ctx context.Context, e *checkup.Exam) {
	for _, path := range e.Residents {
		name := filepath.Base(path)
		keeper := resident.Keep(resident.Config{Name: name, Path: path, Log: slog.New(slog.DiscardHandler), Changed: func() {}})
		if err := keeper.AwaitStart(ctx); err != nil {
			e.Note("resident", checkup.Fail, "%s does not start: %v", name, err)
		} else {
			size, _ := keeper.Memory()
			e.ResidentsSize += size
			e.Note("resident", checkup.OK, "%s starts, and takes %d MB in each worker", name, size>>20)
		}
		keeper.Stop()
	}
}
