package timetext

import (
	"strings"
	"time"
)

// ParseDate reads a date, with or without its time of day. That is in UTC unless it has an offset.
func ParseDate(text string) (at time.Time, isDate bool) {
	text = strings.TrimSuffix(strings.ToUpper(strings.Join(strings.Fields(text), "")), "UTC")
	for _, timeOfDay := range []string{"", "15:04", "15:04:05", "T15:04", "T15:04:05"} {
		for _, offset := range []string{"", "Z07:00", "Z0700", "Z07"} {
			if at, err := time.Parse(time.DateOnly+timeOfDay+offset, text); err == nil && at.Unix() > 0 {
				return at, true
			}
		}
	}
	return time.Time{}, false
}
