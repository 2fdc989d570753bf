package wire

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/sites"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
)

const goldenFile = "testdata/lines.jsonl"

var update = flag.Bool("update", false, "write "+goldenFile+", unless it has the current protocol number already")

func TestMessagesChangeOnlyWithTheProtocolNumber(t *testing.T) {
	number := fmt.Sprintf(`{"protocol":%d}`+"\n", Current)
	lines := number + lineOf[Down](t) + lineOf[Up](t) + lineOf[Entry](t) + lineOf[hookjob.Terms](t) + lineOfWords(t)
	stored, err := os.ReadFile(goldenFile)
	hasThisNumber := strings.HasPrefix(string(stored), number)
	switch {
	case string(stored) == lines:
	case hasThisNumber:
		t.Errorf("the messages have changed: raise wire.Current, and run this test with -update\n got %s\nwant %s", lines, stored)
	case *update:
		if err := os.WriteFile(goldenFile, []byte(lines), 0o644); err != nil {
			t.Fatal(err)
		}
	default:
		t.Errorf("%s is not of %v (%v): run this test with -update", goldenFile, Current, err)
	}
}

// lineOf is a message with every field set, so that a new one shows. It must be read back as it was.
func lineOf[T any](t *testing.T) string {
	var message T
	fill(t, reflect.ValueOf(&message).Elem())
	var line bytes.Buffer
	if err := NewEncoder[T](&line).Send(message); err != nil {
		t.Fatal(err)
	}
	read, err := NewDecoder[T](bytes.NewReader(line.Bytes())).Next()
	if err != nil || !reflect.DeepEqual(read, message) {
		t.Errorf("this is read as something else (%v): %s", err, &line)
	}
	return line.String()
}

func fill(t *testing.T, value reflect.Value) {
	backoff, _ := jobs.ParseBackoff("1,5,30")
	for _, sample := range []any{Current, json.RawMessage(`{}`), backoff, Pairs{"job", json.Number("7")}} {
		if value.Type() == reflect.TypeOf(sample) {
			value.Set(reflect.ValueOf(sample))
			return
		}
	}
	switch kind := value.Kind(); {
	case kind == reflect.Struct:
		for field, inner := range value.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(t, inner)
			}
		}
	case kind == reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
		fill(t, value.Elem())
	case kind == reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
		fill(t, value.Index(0))
	case kind == reflect.Map:
		key, element := reflect.New(value.Type().Key()).Elem(), reflect.New(value.Type().Elem()).Elem()
		fill(t, key)
		fill(t, element)
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(key, element)
	case kind == reflect.String:
		value.SetString("text")
	case kind == reflect.Bool:
		value.SetBool(true)
	case value.CanInt():
		value.SetInt(-1)
	case value.CanUint():
		value.SetUint(1)
	case value.CanFloat():
		value.SetFloat(0.5)
	default:
		t.Fatalf("no sample of a %s", value.Type())
	}
}

// lineOfWords is the values that the other side tells apart.
func lineOfWords(t *testing.T) string {
	line, err := json.Marshal(map[string]any{
		"isolations": []sites.Isolation{sites.Auto, sites.PerJob, sites.PerWorker},
		"outcomes":   []jobs.Outcome{jobs.Completed, jobs.Retried, jobs.Buried, jobs.Snoozed, jobs.Released, jobs.Unstarted},
		"deferrals":  []jobs.Reason{jobs.GroupFull, jobs.QueueBudget, jobs.GroupBudget, jobs.OverBudget, jobs.RateLimited, jobs.SiteRequired, jobs.HandlerDown, jobs.HandlerUnknown},
		"waits":      []ResidentWait{WhileQuick, UntilTried, OrFail},
		"webhooks":   []string{jobs.HookCompleted, jobs.HookFailed, jobs.HookBuried, jobs.HookWorkflowFailed},
		"verdicts":   []Verdict{Claimed, Deferred, Declined, Gone},
		"leaving":    []string{LostPHP, Signalled},
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(line) + "\n"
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
				switch tag := field.Tag.Get("json"); {
				case tag == "" || tag[0] == ',':
					t.Errorf("%s.%s has no name in its json tag, so renaming it would change the wire", of, field.Name)
				case tag != "-":
					check(field.Type)
				}
			}
		}
	}
	check(reflect.TypeFor[Down]())
	check(reflect.TypeFor[Up]())
}
