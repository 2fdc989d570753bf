package settings

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/jobs"
	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// This file reads the settings that say how Queuety's queues share a pool, and how long their jobs are kept.

const heaviest = 1000

// parseWeights returns them by folded name. A queue's name may have an equals sign, so the last one counts.
func parseWeights(text string) (map[string]int, error) {
	weights := map[string]int{}
	for _, item := range listItems(text) {
		at := strings.LastIndexByte(item, '=')
		if at < 1 {
			return nil, fmt.Errorf("%.40q is not a queue, =, and a number; want a list such as mail=3,imports=1", item)
		}
		name := strings.TrimSpace(item[:at])
		var weight int
		if err := count(&weight, 1, heaviest)(strings.TrimSpace(item[at+1:])); err != nil {
			return nil, fmt.Errorf("for %.64s, %w", name, err)
		}
		if weights[jobs.Fold(name)] != 0 {
			return nil, fmt.Errorf("%.64q is named twice", name)
		}
		weights[jobs.Fold(name)] = weight
	}
	return weights, nil
}

// CheckWeights refuses the weight of a queue that the pool does not serve. It is for a pool, since other commands take --queue as a filter.
func (s *Settings) CheckWeights() error {
	unserved := maps.Clone(s.Weights)
	for _, queue := range s.Queues {
		delete(unserved, jobs.Fold(queue))
	}
	for _, item := range listItems(s.Values[Weights].Text) {
		name := strings.TrimSpace(item[:strings.LastIndexByte(item, '=')])
		if unserved[jobs.Fold(name)] != 0 {
			return Errorf("%s names the queue %.64q, which the pool does not serve; give --queue=%s", s.Cite(Weights), name, strings.Join(append(slices.Clone(s.Queues), name), ","))
		}
	}
	return nil
}

// Day is the unit of a bare number that says how old something is.
const Day = 24 * time.Hour

// parseRetention is zero for off. It refuses 0, which some would type for off and others for at once.
func parseRetention(text string) (time.Duration, error) {
	if text == "" || strings.EqualFold(text, "off") {
		return 0, nil
	}
	age, err := timetext.Parse(text, Day)
	if err != nil || age < time.Second {
		return 0, errors.New("want off, a number of days above 0, or a time such as 12h")
	}
	return age, nil
}
