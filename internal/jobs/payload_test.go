package jobs

import (
	"bytes"
	"encoding/json"
	"testing"
	"time"
)

func FuzzPolicyIsObeyedAndLeavesThePayloadAsItWas(f *testing.F) {
	for _, payload := range []string{
		`{}`, " { \n } ", `[]`, ` [ ] `, `{"a":"}"}`, "\n{\"a\": {\"b\": 1.0} ,\"c\":[] }\r\n", `[{}]`, `"{}"`, `5`,
		`{"__queuety_runtime": {"timeout_seconds": 1, "max_attempts": 7}}`, `{"__queuety_runtime": null}`, `{"__queuety_runtime": 1}`,
		`{"job":{"__queuety_runtime":{"added_to":"object","timeout_seconds":1}}}`,
	} {
		f.Add([]byte(payload))
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		if !json.Valid(payload) {
			return
		}
		stored, err := WithPolicy(payload, 1500*time.Millisecond, []time.Duration{0, time.Minute})
		if err != nil {
			mayBeRefused := bytes.TrimSpace(payload)[0] != '{' && !IsEmptyPayload(payload) || bytes.Contains(payload, []byte(runtimeKey))
			if !mayBeRefused {
				t.Fatalf("%q is refused: %v", payload, err)
			}
			return
		}
		policy := Policy{}.For(&Job{Payload: stored}, Overrides{})
		if !json.Valid(stored) || policy.Timeout != 2*time.Second || policy.Backoff.String() != "0,60" {
			t.Fatalf("%q has the policy %+v", stored, policy)
		}
		want := AsDispatched(payload)
		if IsEmptyPayload(payload) {
			want = []byte(EmptyPayload)
		}
		if got := AsDispatched(stored); !bytes.Equal(got, want) {
			t.Fatalf("the handler gets %q; want %q", got, want)
		}
	})
}

func TestPolicyThatAPayloadBringsItselfStaysInIt(t *testing.T) {
	for _, payload := range []string{
		`{"__queuety_runtime":{"timeout_seconds":1}}`,
		`{"job":{"a":1,"__queuety_runtime":{"added_to":"object","timeout_seconds":1}}}`,
		`[{"__queuety_runtime":{"added_to":"object","timeout_seconds":1}}]`,
		`{"__queuety_runtime":{"added_to":"object","timeout_seconds":1},"a":{}}`,
	} {
		if got := AsDispatched([]byte(payload)); string(got) != payload {
			t.Errorf("%s has become %s", payload, got)
		}
	}
}

// PHP reads only the last of two equal keys.
func TestAddedPolicyRepeatsThePayloadsOwn(t *testing.T) {
	stored, _ := WithPolicy([]byte(`{"__queuety_runtime":{"max_attempts":7,"timeout_seconds":1}}`), time.Minute, nil)
	var lastOfEach map[string]json.RawMessage
	err := json.Unmarshal(stored, &lastOfEach)
	if got := string(lastOfEach["__queuety_runtime"]); err != nil || got != `{"added_to":"object","max_attempts":7,"timeout_seconds":60}` {
		t.Errorf("got %s, %v", got, err)
	}
}
