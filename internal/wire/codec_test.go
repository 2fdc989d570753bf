package wire

import (
	"bufio"
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
)

func FuzzDecoder(f *testing.F) {
	f.Add([]byte(`{"offer":{"ids":[1,2],"context":"{}"}}` + "\n" + `{"stop":true}` + "\r\n"))
	f.Add([]byte(`{"start":{"protocol":1,"Owner":"1","Policy":{"Backoff":"1,5"},"Site":{"php":"php"}}}`))
	f.Add([]byte(`{"report":{"finished":{"job":{"id":7},"outcome":"completed"},"answer":{"verdict":"gone"}}}` + "\n{"))
	f.Add([]byte(`{"log":{"level":"info","pairs":["a",1,null]}}` + "\n\x00\xff\n"))
	f.Fuzz(func(t *testing.T, stream []byte) {
		survivesARoundTrip[Down](t, stream)
		survivesARoundTrip[Up](t, stream)
	})
}

// survivesARoundTrip checks that whatever is accepted means the same once it has been sent on.
func survivesARoundTrip[T any](t *testing.T, stream []byte) {
	for decoder := NewDecoder[T](bytes.NewReader(stream)); ; {
		message, err := decoder.Next()
		if err != nil {
			return
		}
		var first, second bytes.Buffer
		sent := NewEncoder[T](&first).Send(message)
		again, received := NewDecoder[T](bytes.NewReader(first.Bytes())).Next()
		if err := errors.Join(sent, received, NewEncoder[T](&second).Send(again)); err != nil || first.String() != second.String() {
			t.Fatalf("%q became %q: %v", first.String(), second.String(), err)
		}
	}
}

func TestLargestFailureFitsAndAnEndlessLineIsRefused(t *testing.T) {
	worst := strings.Repeat("\x01", jobs.MaxErrorText)
	var stream bytes.Buffer
	if err := NewEncoder[Up](&stream).Send(Up{Abandon: &End{Failure: &jobs.Failure{Message: worst, Trace: worst}}}); err != nil {
		t.Fatal(err)
	}
	stream.WriteString(strings.Repeat(" ", 2*maxMessage))
	decoder := NewDecoder[Up](&stream)
	if message, err := decoder.Next(); err != nil || message.Abandon.Failure.Trace != worst {
		t.Fatalf("the largest failure did not arrive: %v", err)
	}
	if _, err := decoder.Next(); !errors.Is(err, bufio.ErrTooLong) {
		t.Fatalf("an endless line gave %v", err)
	}
}
