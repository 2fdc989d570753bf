package recurrence

import (
	"strings"
	"testing"
	"time"
)

func mustParse(t testing.TB, spec Spec) Rule {
	t.Helper()
	rule, err := Parse(spec)
	if err != nil {
		t.Fatal(err)
	}
	return rule
}

func utc(text string) time.Time {
	at, _ := time.Parse("2006-01-02 15:04", text)
	return at
}

func TestTicksOfAnExpression(t *testing.T) {
	const berlin = "Europe/Berlin"
	for _, c := range []struct{ why, cron, zone, from, want string }{
		{"a skipped time comes as the clocks change", "30 2 * * *", berlin, "2027-03-27 00:00", "03-27 02:30 CET, 03-28 03:00 CEST, 03-29 02:30 CEST"},
		{"skipped times make one tick", "0,30 2,3 * * *", berlin, "2027-03-28 00:00", "03-28 03:00 CEST, 03-28 03:30 CEST, 03-29 02:00 CEST"},
		{"a repeated time comes once", "30 2 * * *", berlin, "2027-10-30 01:00", "10-31 02:30 CEST, 11-01 02:30 CET, 11-02 02:30 CET"},
		{"also from within the repeat", "30 2 * * *", berlin, "2027-10-31 01:10", "11-01 02:30 CET, 11-02 02:30 CET, 11-03 02:30 CET"},
		{"every hour, in spring", "30 * * * *", berlin, "2027-03-28 00:00", "03-28 01:30 CET, 03-28 03:30 CEST, 03-28 04:30 CEST"},
		{"every hour, in autumn", "30 * * * *", berlin, "2027-10-31 00:00", "10-31 02:30 CEST, 10-31 02:30 CET, 10-31 03:30 CET"},
		{"a day without midnight", "@daily", "America/Santiago", "2027-09-03 12:00", "09-04 00:00 -04, 09-05 01:00 -03, 09-06 00:00 -03"},
		{"a change of half an hour", "15 2 * * *", "Australia/Lord_Howe", "2027-10-01 00:00", "10-02 02:15 +1030, 10-03 02:30 +11, 10-04 02:15 +11"},
		{"the end of a leap year", "0 12 * * *", berlin, "2040-12-30 00:00", "12-30 12:00 CET, 12-31 12:00 CET, 01-01 12:00 CET"},
		{"either day suffices", "0 0 13 * fri", "", "2027-01-02 00:00", "01-08 00:00 UTC, 01-13 00:00 UTC, 01-15 00:00 UTC"},
		{"unless one begins with a star", "0 0 */2 * fri", "", "2027-01-02 00:00", "01-15 00:00 UTC, 01-29 00:00 UTC, 02-05 00:00 UTC"},
		{"the rarest day", "0 0 29 2 */7", "", "2061-01-01 00:00", "02-29 00:00 UTC, 02-29 00:00 UTC, 02-29 00:00 UTC"},
		{"whole steps", "*/60 */24 * * *", "", "2027-01-02 00:00", "01-03 00:00 UTC, 01-04 00:00 UTC, 01-05 00:00 UTC"},
		{"Sunday is also 7", "0 0 * * 6-7", "", "2027-01-01 00:00", "01-02 00:00 UTC, 01-03 00:00 UTC, 01-09 00:00 UTC"},
		{"as people type it", " 0\t9  * * MON-Fri\r\n", " america/new york", "2027-01-01 00:00", "01-01 09:00 EST, 01-04 09:00 EST, 01-05 09:00 EST"},
	} {
		rule := mustParse(t, Spec{Cron: c.cron, Timezone: c.zone})
		var got []string
		for tick := utc(c.from); len(got) < 3; {
			if !rule.Next(tick).After(tick) {
				t.Fatalf("%s: nothing follows %s", c.why, tick)
			}
			tick = rule.Next(tick)
			got = append(got, tick.In(rule.Zone()).Format("01-02 15:04 MST"))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s: got %v, want %s", c.why, got, c.want)
		}
	}
}

func TestEveryDayHasOneNightlyTickAndEveryHourAnHourlyOne(t *testing.T) {
	for _, zone := range []string{"Europe/Berlin", "America/New_York", "America/Santiago", "America/Havana", "Australia/Sydney", "Africa/Casablanca", "Asia/Kolkata"} {
		for _, cron := range []string{"0 0 * * *", "30 1 * * *", "30 2 * * *"} {
			rule := mustParse(t, Spec{Cron: cron, Timezone: zone})
			for tick := rule.Next(utc("2027-01-01 00:00")); tick.Year() < 2042; tick = rule.Next(tick) {
				year, month, day := tick.In(rule.Zone()).Date()
				got, want := rule.Next(tick).In(rule.Zone()), time.Date(year, month, day+1, 0, 0, 0, 0, time.UTC)
				if got.Format(time.DateOnly) != want.Format(time.DateOnly) {
					t.Fatalf("%s: %s is followed by %s", rule, tick.In(rule.Zone()), got)
				}
			}
		}
		rule := mustParse(t, Spec{Cron: "@hourly", Timezone: zone})
		for tick := rule.Next(utc("2028-01-01 00:00")); tick.Year() < 2029; tick = tick.Add(time.Hour) {
			if got := rule.Next(tick); got.Sub(tick) != time.Hour {
				t.Fatalf("%s: %s is followed by %s", rule, tick, got)
			}
		}
	}
}

func TestBadSpecsAreRefusedByName(t *testing.T) {
	for spec, want := range map[Spec]string{
		{}:                                     "needs an interval or",
		{EveryS: 1, Cron: "@daily"}:            "not both",
		{EveryS: -1}:                           "1 s to ten years",
		{EveryS: 60, Timezone: "UTC"}:          "is for a cron expression",
		{Cron: "61 * * * *"}:                   `"61 * * * *": the minute is "61"`,
		{Cron: "0 0 * * moon"}:                 `the day of the week is "moon"`,
		{Cron: "* * * * * *"}:                  "five fields",
		{Cron: "0 0 30 2 *"}:                   "no such day",
		{Cron: "*/0 * * * *"}:                  `"*/0 * * * *": `,
		{Cron: "@every 1m"}:                    "give an interval",
		{Cron: "@reboot"}:                      `"@reboot"`,
		{Cron: "CRON_TZ=Asia/Tokyo 0 2 * * *"}: "time zone apart",
		{Cron: "@daily", Timezone: "Mars/X"}:   `"Mars/X" is unknown`,
		{Cron: "@daily", Timezone: "Local"}:    `"Local" is unknown`,
	} {
		if _, err := Parse(spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%#v: got %v, want %q", spec, err, want)
		}
	}
}

func TestStepForTicksThatHavePassed(t *testing.T) {
	due := utc("2027-01-01 00:00")
	for _, spec := range []Spec{{EveryS: 3600}, {Cron: "@hourly"}} {
		for _, c := range []struct {
			catchUp         CatchUp
			late, next      time.Duration
			addsJob, misses bool
		}{
			{Once, 0, time.Hour, true, false},
			{Once, 59 * time.Minute, time.Hour, true, false},
			{Once, 24*time.Hour + time.Minute, 25 * time.Hour, true, true},
			{None, 59 * time.Second, time.Hour, true, false},
			{None, time.Minute, time.Hour, false, true},
			{None, 24*time.Hour + time.Second, 25 * time.Hour, true, true},
			{None, 24*time.Hour + time.Minute, 25 * time.Hour, false, true},
			{All, 24 * time.Hour, time.Hour, true, false},
		} {
			step := mustParse(t, spec).Step(due.Add(c.late), due, c.catchUp)
			if step.NextAt.Sub(due) != c.next || step.AddsJob != c.addsJob || step.Misses != c.misses {
				t.Errorf("%s, %+v: got %+v", spec, c, step)
			}
		}
	}
}

func TestPauseLeavesOutOnlyItsOwnTicks(t *testing.T) {
	for _, spec := range []Spec{{EveryS: 3600}, {Cron: "@hourly"}} {
		for next, want := range map[string]string{"20:00": "20:00", "11:00": "14:00", "10:00": "13:00", "03:00": "06:00"} {
			const day = "2027-01-01 "
			if got := mustParse(t, spec).AfterPause(utc(day+next), utc(day+"10:30"), utc(day+"13:30")); !got.Equal(utc(day + want)) {
				t.Errorf("%s, with %s next: got %s, want %s", spec, next, got, want)
			}
		}
	}
}

// FuzzRule is for a host's sites, which can store any.
func FuzzRule(f *testing.F) {
	f.Add("*/5 2-4 1,15 jan-mar mon", "Europe/Berlin", int64(0), uint32(1_800_000_000))
	f.Add("0 0 29 2 *", "Pacific/Apia", int64(0), uint32(4_000_000_000))
	f.Add("", "", int64(90), uint32(1_800_000_000))
	f.Fuzz(func(t *testing.T, cron, zone string, everyS int64, seconds uint32) {
		rule, err := Parse(Spec{everyS, cron, zone})
		if err != nil {
			return
		}
		if again, err := Parse(rule.Spec); err != nil || again.Spec != rule.Spec {
			t.Fatalf("%#v is read again as %#v, %v", rule.Spec, again.Spec, err)
		}
		if now := time.Unix(int64(seconds), 0); !rule.Next(now).After(now) {
			t.Fatalf("%s is followed by %s", now, rule.Next(now))
		}
	})
}
