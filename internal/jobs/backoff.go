package jobs

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
)

// Backoff is the wait before each retry: one of the plugin's strategies, or a list of seconds.
// The zero value is unset, and waits as exponential does.
type Backoff struct {
	strategy string
	steps    []int64
}

// longestBackoff keeps available_at within what a DATETIME holds.
const longestBackoff = 10 * 365 * 24 * 3600

// LongestWait bounds a timeout, a backoff and a snooze.
const LongestWait = longestBackoff * time.Second

// WholeSeconds rounds a wait up to what the table counts in.
func WholeSeconds(wait time.Duration) int64 { return int64(math.Ceil(wait.Seconds())) }

// ParseBackoff reads a strategy's name or a comma-separated list of seconds.
func ParseBackoff(text string) (Backoff, error) {
	text = strings.ToLower(strings.TrimSpace(text))
	if text == "exponential" || text == "linear" || text == "fixed" {
		return Backoff{strategy: text}, nil
	}
	var backoff Backoff
	for field := range strings.SplitSeq(text, ",") {
		seconds, err := strconv.ParseInt(strings.TrimSpace(field), 10, 64)
		if err != nil || seconds < 0 || seconds > longestBackoff {
			return Backoff{}, errors.New("want exponential, linear, fixed, or whole seconds such as 1,5,30")
		}
		backoff.steps = append(backoff.steps, seconds)
	}
	return backoff, nil
}

// Seconds is the wait after the given attempt has failed. A list repeats its last entry.
func (b Backoff) Seconds(attempt int) int64 {
	attempt = max(attempt, 1)
	switch {
	case len(b.steps) > 0:
		return b.steps[min(attempt, len(b.steps))-1]
	case b.strategy == "fixed":
		return 60
	case b.strategy == "linear":
		return 60 * int64(attempt)
	default:
		return min(int64(30)<<min(attempt, 7), 3600)
	}
}

func (b Backoff) String() string {
	if len(b.steps) == 0 {
		return b.strategy
	}
	fields := make([]string, len(b.steps))
	for i, seconds := range b.steps {
		fields[i] = strconv.FormatInt(seconds, 10)
	}
	return strings.Join(fields, ",")
}

// MarshalJSON writes the form that ParseBackoff reads.
func (b Backoff) MarshalJSON() ([]byte, error) { return json.Marshal(b.String()) }

// UnmarshalJSON reads a name or a list. Like the plugin, it leaves anything else unset.
func (b *Backoff) UnmarshalJSON(data []byte) error {
	*b, _ = ParseBackoff(strings.ReplaceAll(strings.Trim(string(data), "[]"), `"`, ""))
	return nil
}
