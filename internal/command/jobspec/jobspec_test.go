package jobspec

import (
	"strings"
	"testing"
	"testing/iotest"

	"github.com/queuety-pool/queuety-pool/store"
)

// Searching the line from its start after each of these reads would go through 8 TB.
func TestLongLineThatArrivesByteByByteIsSearchedOnce(t *testing.T) {
	payload := `"` + strings.Repeat("x", 4<<20) + `"`
	input := `{"payload":` + payload + "}\n" + `{"payload":1}`
	var payloads []string
	for job, err := range NewLines(iotest.OneByteReader(strings.NewReader(input)), store.Job{}).All {
		if err != nil {
			t.Fatal(err)
		}
		payloads = append(payloads, string(job.Payload))
	}
	if len(payloads) != 2 || payloads[0] != payload || payloads[1] != "1" {
		t.Errorf("got the payloads %.20q", payloads)
	}
}
