// Command api is a user's program, in a module of its own, that names all that is promised to one.
// It must build, and print the same, against every release and every later version. Add to it; change nothing.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"syscall"
	"time"

	_ "github.com/go-sql-driver/mysql"

	"github.com/queuety-pool/queuety-pool/scaler"
	"github.com/queuety-pool/queuety-pool/signals"
	"github.com/queuety-pool/queuety-pool/store"
	"github.com/queuety-pool/queuety-pool/worker"
)

// The exact types, on which a caller that passes one of these on relies.
var (
	_ func(worker.Handlers)                                                          = worker.Main
	_ map[string]worker.Handler                                                      = worker.Handlers{}
	_ func(context.Context, worker.Job) error                                        = worker.Handler(nil)
	_ func(context.Context, store.Execer, string, store.Job) (uint64, error)         = store.Dispatch
	_ func() <-chan signals.Intent                                                   = signals.Watch
	_ func(scaler.Policy, scaler.Memory) int64                                       = scaler.Policy.Shortfall
	_ func(scaler.Policy, time.Time, scaler.Demand, *scaler.History) scaler.Decision = scaler.Policy.Decide
	_                                                                                = []store.Execer{&sql.DB{}, &sql.Conn{}, &sql.Tx{}, onlyExec{}}
)

type onlyExec struct{}

func (onlyExec) ExecContext(context.Context, string, ...any) (sql.Result, error) { return nil, nil }

func main() {
	if len(os.Args) == 1 {
		worker.Main(worker.Handlers{"api": report})
	}
	dispatch(os.Args[1])
	scale()
	listen()
}

// report fails, so that what it was given is stored.
func report(_ context.Context, job worker.Job) error {
	return fmt.Errorf("%#v", []any{job.ID, job.Queue, job.Handler, job.Payload, job.Attempt, job.MaxAttempts})
}

func dispatch(dsn string) {
	db, _ := sql.Open("mysql", dsn)
	first, err := store.Dispatch(context.Background(), db, store.DefaultTable, store.Job{Handler: "api", Payload: []byte("1"), MaxAttempts: int(1)})
	fmt.Println(first, err)
	fmt.Println(store.Dispatch(context.Background(), db, store.DefaultTable, store.Job{
		Handler: "api", Queue: "mail", Priority: int(2), Delay: time.Hour, DependsOn: first, Group: "smtp", GroupLimit: int(4), Cost: new(int),
	}))
	_, err = store.Dispatch(context.Background(), db, store.DefaultTable, store.Job{})
	fmt.Println(err != nil)
}

func scale() {
	policy := scaler.Policy{Min: int(1), Max: int(6), IdleGrace: time.Minute}
	decision := policy.Decide(time.Unix(0, 0), scaler.Demand{Running: int(1), Startable: int(2), Known: true}, &scaler.History{})
	fmt.Println(decision == scaler.Decision{Size: int(3), Reason: "demand"})
	fmt.Println(policy.Shortfall(scaler.Memory{Headroom: int64(100), Reserve: int64(30), Share: int64(80), Children: []int64{50}, Fresh: int64(10)}))
}

func listen() {
	intents := signals.Watch()
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGINT} {
		_ = syscall.Kill(os.Getpid(), signal)
		fmt.Println(int(<-intents))
	}
	fmt.Println(int(signals.Reload), int(signals.Drain), int(signals.Abort))
}
