package notify

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/mail"
	"net/url"
	"os"
	"strconv"
	"strings"

	gomail "github.com/wneessen/go-mail"
)

// Relay is the mail server of --smtp.
type Relay struct {
	host, from string
	options    []gomail.Option
}

var errRelay = errors.New("want smtp://HOST:PORT or smtps://HOST, with any USER:PASSWORD@ before the host, and any ?from=ADDRESS after it; " +
	"in a password, write / ? # and % as %2F %3F %23 and %25")

// ParseRelay reads a URL. A password is sent only over TLS, or to this machine.
func ParseRelay(text string) (*Relay, error) {
	parsed, err := url.Parse(text)
	if err != nil || (parsed.Scheme != "smtp" && parsed.Scheme != "smtps") || parsed.Hostname() == "" || strings.Trim(parsed.Path, "/")+parsed.Fragment != "" {
		return nil, errRelay
	}
	query := parsed.Query()
	relay := &Relay{host: parsed.Hostname(), from: strings.ReplaceAll(query.Get("from"), " ", "+")} // a + in an address is no space
	if query.Del("from"); len(query) > 0 {
		return nil, errRelay
	}
	if sender, err := mail.ParseAddress(relay.from); relay.from != "" && (err != nil || sender.Address != relay.from) {
		return nil, errors.New("its from must be a mail address, without a name")
	}
	if login := parsed.User.Username(); relay.from == "" && strings.Contains(login, "@") {
		relay.from = login
	}
	relay.options, err = connectionOptions(parsed)
	return relay, err
}

func connectionOptions(server *url.URL) ([]gomail.Option, error) {
	port, policy, login := 25, gomail.TLSOpportunistic, gomail.SMTPAuthAutoDiscover
	isLocal := server.Hostname() == "localhost" || net.ParseIP(server.Hostname()).IsLoopback()
	var options []gomail.Option
	switch {
	case server.Scheme == "smtps":
		port, options = 465, append(options, gomail.WithSSL())
	case isLocal: // such a server's certificate is seldom for that name
		policy, login = gomail.NoTLS, gomail.SMTPAuthPlainNoEnc
	case server.User != nil:
		port, policy = 587, gomail.TLSMandatory
	}
	if server.Port() != "" {
		given, err := strconv.ParseUint(server.Port(), 10, 16)
		if err != nil || given == 0 {
			return nil, errors.New("its port is not from 1 to 65535")
		}
		port = int(given)
	}
	if password, _ := server.User.Password(); server.User != nil {
		options = append(options, gomail.WithSMTPAuth(login), gomail.WithUsername(server.User.Username()), gomail.WithPassword(password))
	}
	return append(options, gomail.WithPort(port), gomail.WithTLSPolicy(policy), gomail.WithTimeout(Timeout), gomail.WithoutNoop(), gomail.WithoutRset()), nil
}

func sendMail(ctx context.Context, relay *Relay, to string, message Message) error {
	host, _ := os.Hostname()
	from := "queuety-pool@" + host
	if relay != nil {
		from = cmp.Or(relay.from, from)
	}
	letter := gomail.NewMsg(gomail.WithNoDefaultUserAgent())
	if err := errors.Join(letter.FromFormat("queuety-pool", from), letter.To((&mail.Address{Address: to}).String())); err != nil {
		return errors.New("the sender or the receiver is no mail address")
	}
	letter.Subject(message.Subject)
	letter.SetMessageIDWithValue(message.ID + "@queuety-pool")
	letter.SetGenHeader("Auto-Submitted", "auto-generated")
	letter.SetBodyString(gomail.TypeTextPlain, message.Text)

	send := pipeToSendmail
	if relay != nil {
		send = relay.send
	}
	if err := send(ctx, letter); err != nil {
		return errors.New(strings.ReplaceAll(err.Error(), to, "…"+to[strings.LastIndex(to, "@"):]))
	}
	return nil
}

// send takes no error in hanging up for a failure, since the server has the mail by then, and would get it twice.
func (r *Relay) send(ctx context.Context, letter *gomail.Msg) error {
	client, err := gomail.NewClient(r.host, r.options...)
	if err == nil {
		err = client.DialAndSendWithContext(ctx, letter)
	}
	if letter.IsDelivered() {
		return nil
	}
	return err
}
