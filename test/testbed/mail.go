package testbed

import (
	"bytes"
	"cmp"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// MailServer takes mail on loopback from the user "pool" with Password, and keeps it.
type MailServer struct {
	Address string
	// IsDown has it refuse each mail for the time being, and Refusals counts those.
	IsDown   atomic.Bool
	Refusals atomic.Int64

	server *smtp.Server
	mu     sync.Mutex
	mails  []Mail
}

// Mail is one that has arrived, decoded.
type Mail struct {
	To            []string
	Header        mail.Header
	Subject, Text string
}

// StartMailServer returns once it listens.
func StartMailServer() (*MailServer, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &MailServer{Address: listener.Addr().String()}
	m.server = smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return &mailSession{server: m}, nil }))
	m.server.AllowInsecureAuth = true
	go func() { _ = m.server.Serve(listener) }()
	return m, nil
}

// URL is for --smtp.
func (m *MailServer) URL() string { return "smtp://pool:" + Password + "@" + m.Address }

// Close stops it.
func (m *MailServer) Close() { _ = m.server.Close() }

// Mails has the oldest first.
func (m *MailServer) Mails() []Mail {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.mails)
}

// ParseMail reads one as a server or sendmail gets it.
func ParseMail(text []byte) (Mail, error) {
	message, err := mail.ReadMessage(bytes.NewReader(text))
	if err != nil {
		return Mail{}, err
	}
	subject, err := new(mime.WordDecoder).DecodeHeader(message.Header.Get("Subject"))
	body, bodyErr := io.ReadAll(quotedprintable.NewReader(message.Body))
	return Mail{Header: message.Header, Subject: subject, Text: strings.ReplaceAll(string(body), "\r\n", "\n")}, cmp.Or(err, bodyErr)
}

type mailSession struct {
	server     *MailServer
	isSignedIn bool
	to         []string
}

func (s *mailSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *mailSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if s.isSignedIn = user == "pool" && password == Password; !s.isSignedIn {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *mailSession) Mail(string, *smtp.MailOptions) error {
	if !s.isSignedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *mailSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	if s.server.IsDown.Load() {
		s.server.Refusals.Add(1)
		return &smtp.SMTPError{Code: 451, Message: "try " + to + " later"}
	}
	s.to = append(s.to, to)
	return nil
}

func (s *mailSession) Data(data io.Reader) error {
	text, err := io.ReadAll(data)
	if err != nil {
		return err
	}
	arrived, err := ParseMail(text)
	arrived.To = s.to
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.mails = append(s.server.mails, arrived)
	return err
}

func (s *mailSession) Reset()        { s.to = nil }
func (s *mailSession) Logout() error { return nil }
