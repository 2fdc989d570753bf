package jobs

import (
	"bytes"
	"encoding/json"
	"time"
)

// Rate allows Max starts in any Window.
type Rate struct {
	Max    int64         `json:"Max"`
	Window time.Duration `json:"Window"`
}

// Policy is how one job is run and retried.
type Policy struct {
	Timeout     time.Duration `json:"Timeout"` // zero is none
	MaxAttempts int           `json:"MaxAttempts"`
	Backoff     Backoff       `json:"Backoff"`
	Rate        Rate          `json:"Rate"`
	// Timeouts is the operator's for single handlers.
	Timeouts Rules[time.Duration] `json:"timeouts,omitempty"`
	// Retries is how often a failed job runs again, of a source whose jobs have no number of attempts.
	Retries Rules[int] `json:"retries,omitempty"`
}

// Overrides is what a handler's class or a payload's __queuety_runtime sets, under the plugin's keys.
type Overrides struct {
	TimeoutSeconds *int64  `json:"timeout_seconds"`
	MaxAttempts    int     `json:"max_attempts"`
	Backoff        Backoff `json:"backoff"`
	RateLimit      []int64 `json:"rate_limit"`
}

// For applies, in the plugin's order, the job's column, its class and its payload. The operator's timeout replaces that of the class.
func (p Policy) For(job *Job, class Overrides) Policy {
	p.MaxAttempts = job.MaxAttempts
	p.apply(class)
	if rule, found := p.Timeouts.For(job.Handler, ""); found {
		p.Timeout = rule.Value
	}
	if bytes.Contains(job.Payload, []byte(runtimeKey)) {
		var payload struct {
			Runtime Overrides `json:"__queuety_runtime"`
		}
		// A value of the wrong type is skipped and the rest applies, as in the plugin.
		_ = json.Unmarshal(job.Payload, &payload)
		if timeout := payload.Runtime.TimeoutSeconds; timeout != nil && *timeout <= 0 {
			payload.Runtime.TimeoutSeconds = nil
		}
		p.apply(payload.Runtime)
	}
	return p
}

func (p *Policy) apply(o Overrides) {
	if o.TimeoutSeconds != nil {
		p.Timeout = seconds(*o.TimeoutSeconds)
	}
	if o.MaxAttempts > 0 {
		p.MaxAttempts = min(o.MaxAttempts, MaxAttempts)
	}
	if o.Backoff.String() != "" {
		p.Backoff = o.Backoff
	}
	if rate := o.Rate(); rate.Max > 0 {
		p.Rate = rate
	}
}

// Rate is the rate limit that the overrides set, or the zero Rate.
func (o Overrides) Rate() Rate {
	if len(o.RateLimit) < 2 || o.RateLimit[0] < 1 || o.RateLimit[1] < 1 {
		return Rate{}
	}
	return Rate{Max: o.RateLimit[0], Window: seconds(o.RateLimit[1])}
}

func seconds(n int64) time.Duration {
	return time.Duration(min(max(n, 0), longestBackoff)) * time.Second
}
