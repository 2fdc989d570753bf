// Package timetext reads and writes lengths of time as people do.
package timetext

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

var unitNames = map[time.Duration]string{time.Millisecond: "milliseconds", time.Second: "seconds", time.Minute: "minutes", 24 * time.Hour: "days"}

const longest = 100 * 365 * 24 * time.Hour

var daysOrWeeks = regexp.MustCompile(`[\d.]+[dw]`)

// inHours rewrites a match of daysOrWeeks, which are units that Go lacks.
func inHours(part string) string {
	last := len(part) - 1
	number, err := strconv.ParseFloat(part[:last], 64)
	if err != nil {
		return part
	}
	return strconv.FormatFloat(number*map[byte]float64{'d': 24, 'w': 7 * 24}[part[last]], 'f', -1, 64) + "h"
}

// Parse reads a time such as 250ms or 7d, or a bare number of units.
func Parse(text string, unit time.Duration) (time.Duration, error) {
	text = strings.ToLower(strings.Join(strings.Fields(text), ""))
	d, err := time.ParseDuration(daysOrWeeks.ReplaceAllStringFunc(text, inHours))
	number, notBare := strconv.ParseFloat(text, 64)
	isBareNumber := notBare == nil && number >= 0 && number <= float64(longest/unit)
	if isBareNumber {
		d, err = time.Duration(number*float64(unit)), nil
	}
	if err != nil || d < 0 || d > longest {
		return 0, fmt.Errorf("want a time such as 250ms, 30s, 5m, 2h or 7d, or a number of %s", unitNames[unit])
	}
	return d, nil
}

// Span writes a time in at most two units.
func Span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d < 10*time.Second:
		return strconv.FormatFloat(max(d, 0).Round(100*time.Millisecond).Seconds(), 'f', -1, 64) + "s"
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return twoUnits(d/time.Minute, "m", d%time.Minute/time.Second, "s")
	case d < day:
		return twoUnits(d/time.Hour, "h", d%time.Hour/time.Minute, "m")
	}
	return twoUnits(d/day, "d", d%day/time.Hour, "h")
}

func twoUnits(large time.Duration, largeUnit string, small time.Duration, smallUnit string) string {
	if small == 0 {
		return fmt.Sprintf("%d%s", large, largeUnit)
	}
	return fmt.Sprintf("%d%s %d%s", large, largeUnit, small, smallUnit)
}
