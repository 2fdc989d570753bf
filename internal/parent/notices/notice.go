package notices

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/queuety-pool/queuety-pool/internal/notify"
	"github.com/queuety-pool/queuety-pool/internal/operator/attention"
	"github.com/queuety-pool/queuety-pool/internal/operator/printable"
	"github.com/queuety-pool/queuety-pool/internal/source/report"
)

// State is what a notice says of its matter.
type State string

// The states. Ongoing is the hourly count of a failure.
const (
	New     State = "new"
	Ongoing State = "ongoing"
	Over    State = "over"
	Test    State = "test"
)

// Notice is one as a URL gets it. docs/notices.md has its keys.
type Notice struct {
	ID      string         `json:"id"`
	State   State          `json:"state"`
	Kind    attention.Kind `json:"kind"`
	Text    string         `json:"text"`
	Site    string         `json:"site"`
	Source  string         `json:"source,omitempty"`
	Handler string         `json:"handler,omitempty"`
	Count   int64          `json:"count,omitempty"`
	Since   time.Time      `json:"since"`
	Command string         `json:"command"`
}

func newNotice(state State, c attention.Concern) *Notice {
	return &Notice{
		ID: rand.Text(), State: state, Kind: c.Kind, Text: c.Text, Site: c.Site, Source: c.Source, Handler: c.Handler, Count: c.Count,
		Since: c.Since.UTC().Truncate(time.Second), Command: c.Command,
	}
}

// noticeOf is about the first site, and counts the others.
func noticeOf(state State, sites []*sighting) *Notice {
	n := newNotice(state, sites[0].Concern)
	for _, other := range sites[1:] {
		n.Count += other.Count
	}
	if n.Kind == attention.Failed {
		n.Text = attention.FailedText(n.Source, n.Handler, n.Count)
	}
	if len(sites) > 1 {
		n.Text += fmt.Sprintf(" This is so on %d sites.", len(sites))
	}
	if state == Ongoing {
		n.Text = "Still failing: within the last day, " + n.Text
	}
	return n
}

func overNotice(now time.Time, last *sighting) *Notice {
	n := newNotice(Over, last.Concern)
	n.Text = "Over: " + last.Mended
	hasLapsed := !last.LapsesAt.IsZero() && !last.GoneAt.Before(last.LapsesAt)
	if hasLapsed || now.Sub(last.SeenAt) > forgetAfter {
		n.Text = "No longer watched, as nothing new has happened: " + last.Text
	}
	return n
}

// compareNotices puts the gravest first, and those that are over last.
func compareNotices(a, b Notice) int {
	rank := func(n Notice) []int {
		return []int{slices.Index([]State{New, Ongoing, Over}, n.State), slices.Index(attention.Kinds, n.Kind)}
	}
	return slices.Compare(rank(a), rank(b))
}

// Sender is who sends the notices.
type Sender struct {
	// Site is the address of the pool's only site or the name of its database, and Dir where commands find it.
	Site, Dir, Machine string
	// Relay is nil for sendmail.
	Relay  *notify.Relay
	IsHost bool
}

// mostInText keeps a message short enough for a chat. The JSON has them all.
const mostInText = 20

// compose takes whether any matter is left.
func (s Sender) compose(batch []Notice, allIsWell bool) notify.Message {
	var paragraphs []string
	ids := sha256.New()
	for i := range batch {
		n := &batch[i]
		n.Site, n.Text = cmp.Or(n.Site, s.Site), printable.Text(n.Text)
		ids.Write([]byte(n.ID))
		if i < mostInText {
			paragraphs = append(paragraphs, n.paragraph())
		}
	}
	subject := batch[0].Site + ": " + batch[0].Text
	if more := len(batch) - 1; more > 0 {
		subject += fmt.Sprintf(" And %d more.", more)
	}
	console, footer := "console", "Sent by the pool "+s.Machine+"."
	if s.IsHost {
		console, footer = "host console", "Sent by queuety-pool host on "+s.Machine+"."
	}
	if more := len(batch) - mostInText; more > 0 {
		paragraphs = append(paragraphs, fmt.Sprintf("And %d more, which `queuety-pool %s` shows.", more, console))
	}
	if allIsWell {
		subject, paragraphs = cmp.Or(s.Site, batch[0].Site)+": all is well", append(paragraphs, "All is well now.")
	}
	if s.Dir != "" {
		footer += " Run its commands in " + s.Dir + "."
	}
	return notify.Message{
		ID: fmt.Sprintf("%.16x", ids.Sum(nil)), Subject: "[queuety-pool] " + printable.Text(subject), Notices: batch,
		Text: strings.Join(append(paragraphs, printable.Text(footer)), "\n\n") + "\n",
	}
}

func (n Notice) paragraph() string {
	lines := []string{n.Text, "Where: " + n.Site, "Since: " + report.DateTime(n.Since) + " UTC"}
	if n.State != Over {
		lines = append(lines, "More:  "+n.Command)
	}
	for i, line := range lines {
		lines[i] = printable.Text(line)
	}
	return strings.Join(lines, "\n")
}

// SendTest sends a notice that says that it is a test.
func (s Sender) SendTest(ctx context.Context, to notify.Receiver) error {
	n := newNotice(Test, attention.Concern{Kind: attention.Kind(Test), Since: time.Now(), Text: "This is a test. Notices arrive here.", Command: "queuety-pool doctor"})
	return to.Send(ctx, s.Relay, s.compose([]Notice{*n}, false))
}
