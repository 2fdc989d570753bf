package e2e

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/store"
)

// quotes is JSON of that size, in which nearly every byte needs an escape in SQL.
func quotes(size int) string { return `"` + strings.Repeat(`'`, size-2) + `"` }

func TestDispatchTakesWhatFitsThePacketAndNamesWhatDoesNot(t *testing.T) {
	const packet = 1 << 20
	q := queueOn(t, privateServer(t, fmt.Sprint("--max-allowed-packet=", packet)))
	line := func(size int) string { return `{"handler":"noop","payload":` + quotes(size) + "}\n" }
	stored := func(id any, size int) {
		q.Helper()
		q.equal("the payload", q.query("SELECT payload FROM {jobs} WHERE id = ?", id) == quotes(size), true)
	}
	for _, size := range []int{packet / 2, packet * 3 / 4, packet - 1, packet} {
		id, complaint, code := q.try(line(size), "dispatch")
		q.equal(fmt.Sprint("a payload of ", size), fmt.Sprint(code, complaint), 0)
		stored(strings.TrimSpace(id), size)
	}
	_, complaint, code := q.try(line(10)+line(packet+1), "dispatch")
	q.equal("exit status", code, 1)
	q.contains(complaint, "nothing was dispatched: line 2", "max_allowed_packet is 1048576")

	tx, err := q.db.Begin()
	q.must(err)
	defer func() { _ = tx.Rollback() }()
	_, err = store.Dispatch(context.Background(), tx, store.DefaultTable, job{Handler: "noop", Payload: []byte(quotes(packet + 1))})
	q.contains(fmt.Sprint(err), "1048577 bytes", "max_allowed_packet is 1048576")
	id, err := store.Dispatch(context.Background(), tx, store.DefaultTable, job{Handler: "noop", Payload: []byte(quotes(packet * 3 / 4))})
	q.must(err)
	q.must(tx.Commit())
	stored(id, packet*3/4)

	q.run("flush")
	q.equal("rows", q.tally(), "completed 1 5")
}
