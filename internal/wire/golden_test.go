package wire

import (
	"bytes"
	"encoding/json"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database"
	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
)

// The lines in testdata were written by the release that their folder names. They never change:
// what follows is what they must go on meaning.
var (
	goldenJob     = jobs.Candidate{ID: 7, Queue: "mail", Handler: "send", Priority: 2, Group: "smtp", GroupLimit: 4, Cost: 3, WorkflowID: 5, BatchID: 6}
	goldenFailure = &jobs.Failure{Message: "too large", Class: jobs.ClassMemory, Trace: "#0 main", Duration: time.Second, MemoryPeakKB: 2048, Final: true}
)

func TestLinesToAReleasedChildKeepTheirMeaning(t *testing.T) {
	listed, _ := jobs.ParseBackoff("1,5,30")
	linear, _ := jobs.ParseBackoff("linear")
	matchesGolden(t, "testdata/83a04bf/down.jsonl", []Down{
		{Start: &Start{
			Owner: 1<<63 - 1,
			Database: database.Location{
				DSN: "shop:secret@tcp(db:3306)/shop", Tables: database.NameTables("wp_", "queuety_", nil), Lease: jobs.Lease(30 * time.Second),
			},
			Policy:      jobs.Policy{Timeout: 5 * time.Minute, MaxAttempts: 3, Backoff: listed, Rate: jobs.Rate{Max: 10, Window: time.Minute}},
			Budgets:     jobs.Budgets{Queue: map[string]int64{"mail": 20}, Group: map[string]int64{"smtp": 8}},
			HandlersDir: "/srv/handlers",
			Site:        &sites.Site{PHP: "/usr/bin/php", Path: "/srv/shop", URL: "https://shop.test", Bootstrap: "/srv/boot.php"},
		}},
		{Start: &Start{Owner: 1, Policy: jobs.Policy{Backoff: linear}}},
		{Offer: &Offer{IDs: []uint64{7, 8}, LogContext: `{"machine":"vm:1"}`, Ceiling: 1 << 30}},
		{Offer: &Offer{}},
		{Stop: true},
		{End: &End{JobID: 7, Failure: goldenFailure}},
		{End: &End{JobID: 7}},
	})
}

func TestLinesFromAReleasedChildKeepTheirMeaning(t *testing.T) {
	messages := []Up{
		{Ready: &Ready{GoHandlers: []string{"send"}, Resident: 300, Memory: Memory{Go: 100, PHP: 200}}},
		{BootFailed: "no database"},
		{Done: &Done{Memory: Memory{Go: 100, PHP: 200}}},
		{Report: &Report{
			Finished: &jobs.Finished{
				Job: goldenJob, Attempt: 2, Outcome: jobs.Completed, Refused: true, Error: "late",
				Webhooks: []string{jobs.HookCompleted, jobs.HookFailed, jobs.HookBuried, jobs.HookWorkflowFailed},
				Working:  time.Second, Waiting: time.Millisecond, QueuedS: 4, PeakKB: 2048,
			},
			Answered: true, Declined: true, Claimed: &goldenJob,
			Deferred: &jobs.Deferral{Job: goldenJob, Reason: jobs.RateLimited, Wait: time.Minute},
		}},
		{Beat: &Beat{Age: time.Millisecond, Error: "connection refused"}},
		{Beat: &Beat{}},
		{Abandon: &End{JobID: 7, Failure: goldenFailure}},
		{Leaving: "runner_lost"},
		{Log: &Log{Level: "warn", Message: "output", Pairs: Pairs{"job", json.Number("7")}}},
	}
	for _, outcome := range []jobs.Outcome{jobs.Retried, jobs.Buried, jobs.Released, jobs.Unstarted} {
		messages = append(messages, Up{Report: &Report{Finished: &jobs.Finished{Outcome: outcome}}})
	}
	for _, reason := range []jobs.Reason{jobs.GroupFull, jobs.QueueBudget, jobs.GroupBudget, jobs.OverBudget, jobs.SiteRequired} {
		messages = append(messages, Up{Report: &Report{Deferred: &jobs.Deferral{Reason: reason}}})
	}
	matchesGolden(t, "testdata/83a04bf/up.jsonl", messages)
}

// matchesGolden checks both directions, since either end may be the older one.
func matchesGolden[T any](t *testing.T, file string, messages []T) {
	golden, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	lines := slices.Collect(bytes.Lines(golden))
	if len(lines) != len(messages) {
		t.Fatalf("%s has %d lines for %d messages", file, len(lines), len(messages))
	}
	for i, line := range lines {
		read, err := NewDecoder[T](bytes.NewReader(line)).Next()
		if err != nil || !reflect.DeepEqual(read, messages[i]) {
			t.Errorf("line %d is read as something else (%v): %s", i+1, err, line)
		}
		var written bytes.Buffer
		if err := NewEncoder[T](&written).Send(messages[i]); err != nil || !bytes.Equal(written.Bytes(), line) {
			t.Errorf("line %d is written differently (%v):\n got %s\nwant %s", i+1, err, &written, line)
		}
	}
}

func TestEveryFieldOnTheWireHasAnExplicitName(t *testing.T) {
	var check func(reflect.Type)
	check = func(of reflect.Type) {
		switch {
		case of.Implements(reflect.TypeFor[json.Marshaler]()):
		case of.Kind() == reflect.Pointer || of.Kind() == reflect.Slice || of.Kind() == reflect.Map:
			check(of.Elem())
		case of.Kind() == reflect.Struct:
			for field := range of.Fields() {
				if tag := field.Tag.Get("json"); tag == "" || tag[0] == ',' {
					t.Errorf("%s.%s has no name in its json tag, so renaming it would change the wire", of, field.Name)
				}
				check(field.Type)
			}
		}
	}
	check(reflect.TypeFor[Down]())
	check(reflect.TypeFor[Up]())
}
