package operator

import (
	"context"
	"fmt"
	"iter"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/store"
)

// Dispatch inserts all the jobs or none. It stops at the first error, its own or the sequence's.
func (o *Operator) Dispatch(ctx context.Context, all iter.Seq2[store.Job, error]) (ids []uint64, err error) {
	db, err := o.db.ForLargePayloads()
	if err != nil {
		return nil, err
	}
	defer db.Close()
	err = db.Transact(ctx, func(tx client.Tx) error {
		var packetLimit int
		if _, err := tx.One(ctx, "SELECT @@max_allowed_packet", nil, &packetLimit); err != nil {
			return err
		}
		for job, err := range all {
			if err != nil {
				return err
			}
			size := len(job.Payload)
			onlyTheServerObjects := size > packetLimit && size <= jobs.MaxPayload
			if onlyTheServerObjects {
				return fmt.Errorf("the payload has %d bytes; the server's max_allowed_packet is %d", size, packetLimit)
			}
			if err := checkDependency(ctx, tx, job.DependsOn); err != nil {
				return err
			}
			id, err := store.Dispatch(ctx, tx.SQL, db.Tables.Jobs, job)
			if err != nil {
				return err
			}
			ids = append(ids, id)
		}
		return nil
	})
	return ids, err
}

// checkDependency refuses a job that could never run. Its lock keeps purge away until the commit.
func checkDependency(ctx context.Context, tx client.Tx, id uint64) error {
	if id == 0 {
		return nil
	}
	found, err := tx.One(ctx, `SELECT 1 FROM {jobs} WHERE id = ? LOCK IN SHARE MODE`, []any{id}, new(int))
	if err == nil && !found {
		return jobs.Invalid(fmt.Errorf("it depends on job %d, which does not exist", id))
	}
	return err
}
