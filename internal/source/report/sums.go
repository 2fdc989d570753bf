package report

import "github.com/queuety-pool/queuety-pool/internal/jobs"

// SumQueues adds up the rows of the same queue.
func SumQueues(bySite []QueueStatus) []QueueStatus {
	return sum(bySite, func(q QueueStatus) QueueStatus { return QueueStatus{Source: q.Source, Queue: q.Queue} })
}

// SumSites adds up the rows of each site's queues.
func SumSites(bySite []QueueStatus) []QueueStatus {
	return sum(bySite, func(q QueueStatus) QueueStatus { return QueueStatus{Place: q.Place} })
}

// SumSources adds up the rows of each source's queues.
func SumSources(rows []QueueStatus) []QueueStatus {
	return sum(rows, func(q QueueStatus) QueueStatus { return QueueStatus{Source: q.Source} })
}

// SumAll adds up all the rows.
func SumAll(rows []QueueStatus) QueueStatus {
	return sum(append([]QueueStatus{{}}, rows...), func(QueueStatus) QueueStatus { return QueueStatus{} })[0]
}

// sum adds counts up, and calls a queue paused if it is anywhere. emptyOf returns the row that one is added to, with nothing in it yet.
func sum(rows []QueueStatus, emptyOf func(QueueStatus) QueueStatus) (sums []QueueStatus) {
	positions := map[QueueStatus]int{}
	for _, row := range rows {
		empty := emptyOf(row)
		key := empty
		key.Queue = jobs.Fold(key.Queue)
		if _, isKnown := positions[key]; !isKnown {
			positions[key], sums = len(sums), append(sums, empty)
		}
		total := &sums[positions[key]]
		total.Pending, total.Claimable, total.Delayed = total.Pending+row.Pending, total.Claimable+row.Claimable, total.Delayed+row.Delayed
		total.OverBudget, total.Processing, total.Completed = total.OverBudget+row.OverBudget, total.Processing+row.Processing, total.Completed+row.Completed
		total.Failed, total.Buried, total.Paused = total.Failed+row.Failed, total.Buried+row.Buried, total.Paused || row.Paused
		total.IsQueuePaused = total.IsQueuePaused || row.IsQueuePaused
		if row.OldestS == nil {
			continue
		}
		if total.OldestS == nil || *row.OldestS > *total.OldestS {
			total.OldestS = row.OldestS
		}
	}
	return sums
}
