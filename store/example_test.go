package store_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/queuety-pool/queuety-pool/store"
)

// An order and the job that greets its customer are committed together, or not at all.
// Importing store registers the MySQL driver.
func ExampleDispatch() {
	ctx := context.Background()
	db, err := sql.Open("mysql", os.Getenv("QUEUETY_DSN"))
	if err != nil {
		log.Fatal(err)
	}
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		log.Fatal(err)
	}

	if _, err := tx.ExecContext(ctx, "INSERT INTO orders (customer) VALUES (?)", "world"); err != nil {
		log.Fatal(err)
	}
	id, err := store.Dispatch(ctx, tx, store.DefaultTable, store.Job{
		Handler: "greet", Payload: []byte(`{"name":"world"}`), Priority: 2,
		UniqueKey: "world", // one greeting at a time for each customer
		Timeout:   30 * time.Second, Backoff: []time.Duration{5 * time.Second, time.Minute},
	})
	if err != nil {
		log.Fatal(err)
	}
	if err := tx.Commit(); err != nil {
		log.Fatal(err)
	}
	fmt.Println("dispatched job", id)
}

// A job that could never be stored or run is refused before the database is asked.
func ExampleDispatch_invalid() {
	var db *sql.DB
	for _, job := range []store.Job{
		{Handler: "greet", Priority: 9},
		{Handler: "greet", GroupLimit: 2},
		{Handler: "greet", Payload: []byte(`{"name":`)},
		{Handler: "greet", Payload: []byte(`"world"`), Timeout: time.Minute},
	} {
		_, err := store.Dispatch(context.Background(), db, store.DefaultTable, job)
		if errors.Is(err, store.ErrInvalidJob) {
			fmt.Println(err)
		}
	}
	// Output:
	// priority is 9; want 0 to 3
	// a limit needs a group
	// the payload is not JSON: unexpected end of JSON input
	// a timeout or a backoff is stored in the payload, so that must be a JSON object or empty
}
