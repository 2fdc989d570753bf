package settings

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/timetext"
)

// ParseMoment reads how long ago, such as 90m or 2d, or a time in UTC as the commands print it. One of its results is zero.
func ParseMoment(text string) (at time.Time, ago time.Duration, err error) {
	if at, isDate := timetext.ParseDate(text); isDate {
		return at, 0, nil
	}
	_, notBare := strconv.ParseFloat(strings.TrimSpace(text), 64)
	ago, err = timetext.Parse(text, time.Second)
	if hasNoUnit := notBare == nil; hasNoUnit || err != nil || ago == 0 {
		return at, 0, errors.New("want how long ago, such as 30m, 2h or 7d, or a time in UTC, such as 2025-03-01 14:30")
	}
	return at, ago, nil
}
