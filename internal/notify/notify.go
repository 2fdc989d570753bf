// Package notify delivers a message by mail or to a URL. An address may be a secret, so no error has more of it than its host.
package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"
)

// Timeout bounds one delivery.
const Timeout = 15 * time.Second

// Message is what one delivery carries.
type Message struct {
	// ID is the same if the message is sent again.
	ID            string
	Subject, Text string
	// Notices is for programs, and goes in the JSON.
	Notices any
}

// Receiver is an item of --notify.
type Receiver struct {
	// It has a mail address, or else a URL.
	address string
	url     *url.URL
}

// ID tells it from others without giving it away.
func (r Receiver) ID() string {
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(fmt.Sprint(strings.ToLower(r.address), r.url))))
}

// IsMail reports whether it takes mail.
func (r Receiver) IsMail() bool { return r.url == nil }

// String is safe to log.
func (r Receiver) String() string {
	if r.IsMail() {
		return "mail to " + r.address[strings.LastIndex(r.address, "@"):]
	}
	return r.url.Scheme + "://" + r.url.Host
}

// Send returns once the receiver, or the mail server, has accepted the message. A nil relay has sendmail take mail.
func (r Receiver) Send(ctx context.Context, relay *Relay, message Message) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if r.IsMail() {
		return sendMail(ctx, relay, r.address, message)
	}
	return post(ctx, r.url, message)
}

const mostReceivers = 16

// ParseReceivers reads a list with commas or spaces between. A bare address is taken for mail.
func ParseReceivers(text string) (all []Receiver, err error) {
	text = spacedScheme.ReplaceAllString(text, "mailto:")
	for i, item := range strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		receiver, err := parseReceiver(item)
		if err != nil {
			return nil, fmt.Errorf("item %d: %w", i+1, err)
		}
		if !slices.ContainsFunc(all, func(other Receiver) bool { return other.ID() == receiver.ID() }) {
			all = append(all, receiver)
		}
		if len(all) > mostReceivers {
			return nil, fmt.Errorf("want at most %d receivers", mostReceivers)
		}
	}
	return all, nil
}

var spacedScheme = regexp.MustCompile(`(?i)\bmailto:(//|\s*)`)

func parseReceiver(item string) (Receiver, error) {
	if strings.Contains(item, "://") {
		parsed, err := ParseURL(item)
		return Receiver{url: parsed}, err
	}
	address, err := mail.ParseAddress(strings.TrimPrefix(item, "mailto:"))
	if err != nil || strings.Contains(item, "?") {
		return Receiver{}, errors.New("want mailto: and an address, or a URL of http or https, in which a comma is %2C")
	}
	return Receiver{address: address.Address}, nil
}
