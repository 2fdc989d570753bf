package jobs

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

// The only place for one job's timeout and backoff that every worker reads, the plugin's own too, is a key of its
// payload. This file adds that key for whoever dispatches, and takes it out again for the handler.

// EmptyPayload is how the plugin stores none.
const EmptyPayload = "[]"

const (
	runtimeKey = `"__queuety_runtime"`
	// An added member is the payload's last, and begins with one of these. A later key outranks an earlier one in PHP and in Go.
	addedToObject = runtimeKey + `:{"added_to":"object",`
	addedToEmpty  = runtimeKey + `:{"added_to":"nothing",`
)

// WithPolicy returns a valid JSON payload with a timeout, a backoff or both. Zero and nil leave either unset.
func WithPolicy(payload []byte, timeout time.Duration, backoff []time.Duration) ([]byte, error) {
	if timeout == 0 && len(backoff) == 0 {
		return payload, nil
	}
	payload = AsDispatched(payload)
	opening := addedToObject
	if IsEmptyPayload(payload) {
		payload, opening = []byte("{}"), addedToEmpty
	}
	if bytes.TrimSpace(payload)[0] != '{' {
		return nil, errors.New("a timeout or a backoff is stored in the payload, so that must be a JSON object or empty")
	}
	policy, err := ownPolicy(payload)
	if err != nil {
		return nil, err
	}
	if timeout > 0 {
		policy["timeout_seconds"] = WholeSeconds(timeout)
	}
	if len(backoff) > 0 {
		steps := make([]int64, len(backoff))
		for i, wait := range backoff {
			steps[i] = WholeSeconds(wait)
		}
		policy["backoff"] = steps
	}
	encoded, err := json.Marshal(policy)
	if err != nil {
		return nil, err
	}
	end := bytes.LastIndexByte(payload, '}')
	if hasMembers := len(bytes.TrimSpace(payload[:end])) > len("{"); hasMembers {
		opening = "," + opening
	}
	return slices.Concat(payload[:end], []byte(opening), encoded[len("{"):], payload[end:]), nil
}

// ownPolicy is what the payload itself sets. The added member hides that from the plugin, and so must repeat it.
func ownPolicy(payload []byte) (map[string]any, error) {
	var own struct {
		Runtime map[string]json.RawMessage `json:"__queuety_runtime"`
	}
	if bytes.Contains(payload, []byte(runtimeKey)) && json.Unmarshal(payload, &own) != nil {
		return nil, fmt.Errorf("the payload's own %s is not an object", runtimeKey)
	}
	policy := map[string]any{}
	for key, value := range own.Runtime {
		policy[key] = value
	}
	return policy, nil
}

// AsDispatched undoes WithPolicy. Any other payload is returned as it is.
func AsDispatched(payload []byte) []byte {
	start, end := bytes.LastIndex(payload, []byte(runtimeKey+`:{"added_to":`)), bytes.LastIndexByte(payload, '}')
	if start < 0 || end < start {
		return payload
	}
	member := payload[start:end]
	isLastOfOutermost := json.Valid(member[len(runtimeKey+":"):]) && string(bytes.TrimSpace(payload[end:])) == "}"
	switch {
	case isLastOfOutermost && bytes.HasPrefix(member, []byte(addedToObject)):
		return slices.Concat(bytes.TrimSuffix(payload[:start], []byte(",")), payload[end:])
	case isLastOfOutermost && bytes.HasPrefix(member, []byte(addedToEmpty)) && start == len("{"):
		return []byte(EmptyPayload)
	}
	return payload
}

// IsEmptyPayload reports whether it is blank, or the list that stands for none.
func IsEmptyPayload(payload []byte) bool {
	payload = bytes.TrimSpace(payload)
	inside, isList := bytes.CutPrefix(payload, []byte("["))
	return len(payload) == 0 || isList && string(bytes.TrimSpace(inside)) == "]"
}
