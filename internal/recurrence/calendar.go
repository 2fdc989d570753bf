package recurrence

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // an image may have no zones, and every pool must be able to read every schedule

	cron "github.com/netresearch/go-cron"
	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// longestExpression is what the table holds.
const longestExpression = 255

// calendar is a cron expression in a time zone.
//
// The library is asked only for readings of a clock that never changes, written as times in UTC. Given the zone,
// it would run a nightly job twice in the night when the clocks go back.
type calendar struct {
	readings cron.Schedule
	zone     *time.Location
	// hasTimeOfDay says that it names its hours. It then has each tick once, whether the clocks skip or repeat that time.
	hasTimeOfDay bool
}

// longestGap is the most years between two leap days that are on the same day of the week.
const longestGap = 40

var parser = cron.MustNewParser(cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor).WithMaxSearchYears(longestGap)

// fields is those of a crontab. wholeStep is a way to say the first value that crontabs take, and the library does not.
var fields = []struct{ name, values, wholeStep, first string }{
	{"minute", "0 to 59", "*/60", "0"}, {"hour", "0 to 23", "*/24", "0"}, {"day of the month", "1 to 31", "*/31", "1"},
	{"month", "1 to 12 or jan to dec", "*/12", "1"}, {"day of the week", "0 to 7 or sun to sat", "*/7", "0"},
}

// As in a crontab, either of these suffices, unless one begins with a star.
const dayOfMonth, dayOfWeek = 2, 4

// checkFields has the library read each alone, to name the one that is wrong. It rewrites a whole step.
func checkFields(texts []string) error {
	if strings.HasPrefix(texts[0], "@") {
		return nil
	}
	for i, field := range fields {
		if texts[i] == field.wholeStep {
			texts[i] = field.first
		}
		alone := strings.Fields("* * * * *")
		alone[i] = texts[i]
		if _, err := parser.Parse(strings.Join(alone, " ")); err != nil {
			return fmt.Errorf("the %s is %.40q; want *, or %s, also as a list, a range or a step within those", field.name, texts[i], field.values)
		}
	}
	return nil
}

func parseCron(spec Spec) (Rule, error) {
	zone, err := findZone(spec.Timezone)
	if err != nil {
		return Rule{}, err
	}
	expression := strings.ToLower(strings.Join(strings.Fields(spec.Cron), " "))
	readings, err := parseExpression(expression)
	if err != nil {
		return Rule{}, fmt.Errorf("the cron expression %.80q: %w", spec.Cron, err)
	}
	const allHours = 1<<24 - 1
	return Rule{Spec{Cron: expression, Timezone: zone.String()}, &calendar{readings, zone, readings.Hour&allHours != allHours}}, nil
}

func parseExpression(expression string) (*cron.SpecSchedule, error) {
	switch {
	case len(expression) > longestExpression:
		return nil, fmt.Errorf("it is longer than %d bytes", longestExpression)
	case strings.Contains(expression, "tz="):
		return nil, errors.New("give the time zone apart")
	case !strings.HasPrefix(expression, "@") && strings.Count(expression, " ") != 4:
		return nil, errors.New("want five fields: minute, hour, day of the month, month and day of the week")
	}
	texts := strings.Fields(expression)
	eitherDaySuffices := len(texts) == len(fields) && texts[dayOfMonth][0] != '*' && texts[dayOfWeek][0] != '*'
	if err := checkFields(texts); err != nil {
		return nil, err
	}
	parsed, err := parser.Parse(strings.Join(texts, " "))
	if err != nil {
		return nil, errors.New("want five fields, or @hourly, @daily, @weekly, @monthly or @yearly")
	}
	readings, isCalendar := parsed.(*cron.SpecSchedule)
	if !isCalendar {
		return nil, errors.New("it names no times; give an interval in its place")
	}
	readings.Location, readings.DowOrDom = time.UTC, eitherDaySuffices
	if readings.Next(time.Now()).IsZero() {
		return nil, errors.New("there is no such day")
	}
	return readings, nil
}

// findZone also takes a name in another case.
func findZone(typed string) (*time.Location, error) {
	name := cmp.Or(strings.Join(strings.Fields(typed), "_"), "UTC")
	titled := strings.ReplaceAll(cases.Title(language.Und).String(strings.ReplaceAll(name, "_", " ")), " ", "_")
	differsByMachine := strings.HasPrefix(titled, "Local")
	for _, spelling := range []string{name, titled, strings.ToUpper(name)} {
		if zone, err := time.LoadLocation(spelling); err == nil && !differsByMachine {
			return zone, nil
		}
	}
	return nil, fmt.Errorf("the time zone %.80q is unknown; want a name such as Europe/Berlin or UTC", typed)
}

// next goes through the spans in which the zone keeps one offset, until the next reading falls into one.
func (c *calendar) next(after time.Time) time.Time {
	at := after.Truncate(time.Second).In(c.zone)
	passed := readingAt(at)
	if began, _ := at.ZoneBounds(); c.hasTimeOfDay && !began.IsZero() {
		passed = later(passed, readingAt(began.Add(-time.Second))) // the clock may be showing this hour for the second time
	}
	for {
		tick := at.Add(c.readings.Next(passed).Sub(readingAt(at)))
		ends := endOfOffset(at)
		if ends.IsZero() || tick.Before(ends) {
			return later(tick, at).UTC() // a time that was skipped comes as the clocks change
		}
		at = ends
		if !c.hasTimeOfDay {
			passed = readingAt(at).Add(-time.Second)
		}
	}
}

// endOfOffset is zero if the offset never changes again.
func endOfOffset(at time.Time) time.Time {
	_, ends := at.ZoneBounds()
	if !ends.IsZero() && !ends.After(at) {
		return at.Add(time.Hour) // Go takes a leap year to end a day early
	}
	return ends
}

// readingAt is what the zone's clocks show.
func readingAt(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
