package cron

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"
)

// PHP's serialize() wrote this. The arguments have an object, a reference, an enum, and a string that looks like the format.
const option = `a:3:{i:200;a:1:{s:4:"late";a:1:{s:2:"k1";a:3:{s:8:"schedule";s:5:"daily";s:4:"args";a:0:{}s:8:"interval";i:86400;}}}` +
	`i:100;a:1:{s:5:"café";a:1:{s:2:"k2";a:2:{s:8:"schedule";b:0;s:4:"args";` + arguments + `}}}s:7:"version";i:2;}`

const arguments = `a:5:{i:0;O:8:"stdClass":1:{s:1:"a";d:1.5;}i:1;r:13;i:2;E:11:"Suit:Hearts";i:3;s:4:"";}}";i:4;N;}`

func summary(o Option) (text string) {
	for _, e := range o.Events {
		text += fmt.Sprintf("%d %s %s;", e.Due.Unix(), e.Hook, e.Schedule)
	}
	return text
}

func TestEventsAreReadInTheOrderThatTheyAreDue(t *testing.T) {
	read := Parse([]byte(option))
	if got := summary(read); got != "100 café ;200 late daily;" || read.Fault != nil || read.Events[0].Args != arguments {
		t.Fatalf("got %s, %v", got, read)
	}
	recurred := Parse([]byte(strings.Replace(option, "i:200;", "i:300;", 1)))
	if recurred.Find(read.Events[0].ID) == nil || recurred.Find(read.Events[1].ID) != nil {
		t.Error("an id must stay with its event, and change with a recurrence")
	}
}

func TestCorruptEntryLeavesTheOthers(t *testing.T) {
	for _, c := range []struct{ old, spoilt, fault, left string }{
		{`s:4:"args";a:0:{}`, `s:4:"args";N;`, `"late" has no list of arguments`, "100 café ;"},
		{`i:100;`, `s:4:"soon";`, `"soon" is not a time`, "200 late daily;"},
		{`s:5:"café"`, `s:4:"café"`, "cannot be unserialized", ""},
		{option, `b:0;`, "not an array", ""},
		{option, strings.Repeat("a:1:{i:0;", 1_000_000), "cannot be unserialized", ""},
		{option, `a:9223372036854775807:{`, "cannot be unserialized", ""},
		{option, `a:1000001:{` + strings.Repeat("N;N;", 1_000_001) + "}", "more than 1000000 values", ""},
		{option, option + strings.Repeat(" ", largestOption), "longer than 64 MiB", ""},
		{`s:4:"late"`, `s:4097:"` + strings.Repeat("x", 4097) + `"`, "more than 4096 bytes", "100 café ;"},
	} {
		read := Parse([]byte(strings.Replace(option, c.old, c.spoilt, 1)))
		if read.Fault == nil || !strings.Contains(read.Fault.Error(), c.fault) || summary(read) != c.left {
			t.Errorf("%.20s: got %q and %v", c.spoilt, summary(read), read.Fault)
		}
	}
}

func TestOptionThatIsCutShortHasNoEvents(t *testing.T) {
	for length := 1; length < len(option); length++ {
		if read := Parse([]byte(option[:length])); read.Fault == nil || len(read.Events) > 0 {
			t.Fatalf("%s: got %v", option[:length], read)
		}
	}
}

func TestArgumentsDoNotCountTowardsTheLimitOfValues(t *testing.T) {
	many := `a:1000001:{` + strings.Repeat("i:0;N;", 1_000_001) + "}"
	if read := Parse([]byte(strings.Replace(option, arguments, many, 1))); read.Fault != nil || read.Events[0].Args != many {
		t.Errorf("got %s and %v", summary(read), read.Fault)
	}
}

func FuzzOption(f *testing.F) {
	f.Add(option)
	f.Add(`a:1:{s:3:"1e9";a:1:{s:19:"queuety_pool_owed:h";a:1:{i:0;a:1:{s:4:"args";a:1:{i:0;C:1:"A":2:{ab}}}}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		read := Parse([]byte(text))
		if !slices.IsSortedFunc(read.Events, func(a, b Event) int { return a.Due.Compare(b.Due) }) {
			t.Errorf("out of order: %s", summary(read))
		}
		for _, e := range read.Events {
			if !strings.Contains(text, e.Args) || e.Due.UTC().Year() > 9999 || e.Due.Unix() < 0 || e.ID >= 1<<idBits || !utf8.ValidString(Readable(e.Args)) {
				t.Errorf("got %+v", e)
			}
		}
		if shown := Readable(text); !utf8.ValidString(shown) {
			t.Errorf("it is shown as %q", shown)
		}
	})
}
