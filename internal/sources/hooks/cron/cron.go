// Package cron reads WP-Cron's events, which are all in one row of the options table. It never writes that
// row: a persistent object cache would not see it, so only WordPress may.
package cron

import (
	"context"
	"crypto/md5"
	"database/sql"
	"errors"
	"fmt"
	"hash/fnv"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/database/client"
	"github.com/queuety-pool/queuety-pool/internal/database/sqltext"
	"github.com/queuety-pool/queuety-pool/internal/sources/hooks/hookjob"
)

// Event is one entry of the option.
type Event struct {
	// ID is made of the Key, so it is the same wherever it is read, and another for each recurrence.
	ID   uint64
	Key  hookjob.EventKey
	Hook string
	Due  time.Time
	// Schedule is the name of its recurrence, or empty, and IntervalS its length.
	Schedule  string
	IntervalS int64
	// IsExtraRun says that it has taken the place of its series' event: see the adapter's ExtraRun.php.
	IsExtraRun bool
	// Args is serialized, as it is stored.
	Args string
}

// Option is what the row holds.
type Option struct {
	// Events is in the order that they are due.
	Events []Event
	// Fault is the first thing found that is no event, if anything is.
	Fault error
	// Fingerprint is that of the row as Read has found it.
	Fingerprint sql.NullString
	// IsBehind says that a request has written back an old copy, and IsBarred that the barrier against the site's own runner is in its place.
	IsBehind, IsBarred bool

	serial int64
}

// IsUnreadable reports whether the row holds something, and no event can be made of it.
func (o Option) IsUnreadable() bool { return o.Fault != nil && len(o.Events) == 0 }

// Find returns the event of that id, or nil.
func (o Option) Find(id uint64) *Event {
	if i := slices.IndexFunc(o.Events, func(e Event) bool { return e.ID == id }); i >= 0 {
		return &o.Events[i]
	}
	return nil
}

// SeriesOf returns the first recurring event of that hook and those serialized arguments, or nil.
func (o Option) SeriesOf(hook string, args []byte) *Event {
	if i := slices.IndexFunc(o.Events, func(e Event) bool { return e.Schedule != "" && e.Hook == hook && e.Args == string(args) }); i >= 0 {
		return &o.Events[i]
	}
	return nil
}

const (
	whereRow = ` WHERE option_name = 'cron' LIMIT 1`
	fromRow  = ` FROM {options}` + whereRow
)

// Fingerprint is an expression that changes with the option.
const Fingerprint = `(SELECT ` + fingerprint + fromRow + `)`

// FingerprintIn is Fingerprint for any site's table of options.
func FingerprintIn(table string) string {
	return `(SELECT ` + fingerprint + ` FROM ` + sqltext.QuoteName(table) + whereRow + `)`
}

const fingerprint = `CONCAT(LENGTH(option_value), ' ', CRC32(option_value))`

// The lengths in the text count bytes, so it must be in the character set that WordPress reads it in, whatever the table's or our own.
var selectOption = fmt.Sprintf(`SELECT LEFT(CAST(CONVERT(option_value USING {charset}) AS BINARY), %d)`, largestOption+1)

const (
	largestOption = 64 << 20
	// longestKey is for a time or a hook, each of which is hashed again for every event under it.
	longestKey = 4 << 10
	// levels is time, hook, a hash of the arguments, and the event's fields.
	levels = 4
)

// Read reads the option. A site that has none has no events.
func Read(ctx context.Context, db *client.DB) (Option, error) {
	return ReadFrom(ctx, db, db.WordPress.Options())
}

// ReadFrom is Read for any site's table of options.
func ReadFrom(ctx context.Context, db *client.DB, table string) (Option, error) {
	var text []byte
	var read, lastWrite sql.NullString
	table = sqltext.QuoteName(table)
	_, err := db.One(ctx, selectOption+", "+fingerprint+", "+lastWriteIn(table)+" FROM "+table+whereRow, nil, &text, &read, &lastWrite)
	option := Parse(text)
	option.Fingerprint, option.IsBehind = read, option.hasMissed(lastWrite.String)
	return option, err
}

// ReadLocked waits for whoever is writing the option.
func ReadLocked(conn *client.Conn) (Option, error) {
	var text []byte
	_, err := conn.One(selectOption+fromRow+` LOCK IN SHARE MODE`, nil, &text)
	return Parse(text), err
}

// KeyOf is where WordPress would store an event of that hook and those serialized arguments.
func KeyOf(at time.Time, hook string, args []byte) hookjob.EventKey {
	return hookjob.EventKey{Time: strconv.AppendInt(nil, at.Unix(), 10), Hook: []byte(hook), Args: fmt.Appendf(nil, "%x", md5.Sum(args))}
}

// FreeTime is the first second from then on at which the option has no such event. Another there would take its place, and so end its series.
func (o Option) FreeTime(from time.Time, hook string, args []byte) time.Time {
	at := from.Truncate(time.Second)
	for o.Find(IDOf(KeyOf(at, hook, args))) != nil {
		at = at.Add(time.Second)
	}
	return at
}

// Parse reads the events out of the option's text.
func Parse(text []byte) (option Option) {
	if len(text) == 0 {
		return option
	}
	if len(text) > largestOption {
		return Option{Fault: fmt.Errorf("it is longer than %d MiB", largestOption>>20)}
	}
	times, err := unserialize(text, levels)
	if err == nil && !times.isArray {
		err = errors.New("it is not an array")
	}
	if err != nil {
		return Option{Fault: err}
	}
	option.IsBarred = len(times.members) > 0 && isBarrier(times.members[0])
	option.Events = make([]Event, 0, len(times.members))
	for _, at := range times.members {
		if string(at.key) != "version" {
			option.addTime(at)
		}
	}
	slices.SortStableFunc(option.Events, func(a, b Event) int { return a.Due.Compare(b.Due) })
	return option
}

// owedPrefix marks a due event that a job has postponed, and that still runs. The adapter's OwedEvents.php writes it.
const owedPrefix = "queuety_pool_owed:"

const seriesTime = "queuety_pool_series_time"

// lastSecond is the end of the year 9999. No later time can be shown, or will come.
const lastSecond = 253402300799

func (o *Option) addTime(at member) {
	seconds, err := strconv.ParseFloat(string(at.key), 64)
	if err != nil || math.IsNaN(seconds) || !at.isArray || len(at.key) > longestKey {
		o.noteFault("%.40q is not a time with hooks", at.key)
		return
	}
	due := time.Unix(int64(math.Ceil(min(max(seconds, 0), lastSecond))), 0)
	for _, hook := range at.members {
		if len(hook.key) > longestKey {
			o.noteFault("the hook %.80q has a name of more than %d bytes", hook.key, longestKey)
			continue
		}
		name := strings.TrimPrefix(string(hook.key), owedPrefix)
		if !hook.isArray {
			o.noteFault("the hook %.80q has no list of events", hook.key)
		}
		for _, entry := range hook.members {
			args := entry.get("args")
			if !args.isArray {
				o.noteFault("an event of the hook %.80q has no list of arguments", hook.key)
				continue
			}
			serial, _ := strconv.ParseInt(string(entry.get(stamp).text), 10, 64)
			o.serial = max(o.serial, serial)
			key := hookjob.EventKey{Time: at.key, Hook: hook.key, Args: entry.key}
			interval, _ := strconv.ParseInt(string(entry.get("interval").text), 10, 64)
			o.Events = append(o.Events, Event{
				ID: IDOf(key), Key: key, Hook: name, Due: due, Schedule: string(entry.get("schedule").text), IntervalS: interval, Args: string(args.serialized),
				IsExtraRun: len(entry.get(seriesTime).text) > 0,
			})
		}
	}
}

func (o *Option) noteFault(format string, args ...any) {
	if o.Fault == nil {
		o.Fault = fmt.Errorf(format, args...)
	}
}

// idBits leaves an id exact in JSON, and two alike unlikely among a million events.
const idBits = 48

// IDOf is the ID of an event.
func IDOf(key hookjob.EventKey) uint64 {
	hash, space := fnv.New64a(), []byte(" ")
	for _, part := range [][]byte{key.Time, space, key.Args, space, key.Hook} {
		_, _ = hash.Write(part)
	}
	sum := hash.Sum64()
	return max((sum^sum>>idBits)&(1<<idBits-1), hookjob.SweepID+1)
}
