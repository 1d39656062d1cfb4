package email

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"mime/quotedprintable"
	"net"
	"net/mail"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/recapito/recapito/test/testutil/redistest"
	"github.com/recapito/recapito/test/testutil/testbed"
)

const smtpUser, smtpPassword = "mailer", "smtp-p@ssword"

// message is an email that the server accepted.
type message struct {
	recipient, user string
	isEncrypted     bool
	header          mail.Header
	body            string
}

// smtpServer records messages, and fails the commands that a test names.
type smtpServer struct {
	t       *testing.T
	address string

	mu            sync.Mutex
	messages      []message
	replyCodes    map[string]int // by command, such as "MAIL" or "RCPT a@example.com"
	commandCounts map[string]int
}

// newSMTPServer reserves a port, on which connections are refused until listen is called.
func newSMTPServer(t *testing.T) *smtpServer {
	return &smtpServer{t: t, address: fmt.Sprint("127.0.0.1:", redistest.ReservePort(t)), replyCodes: map[string]int{}, commandCounts: map[string]int{}}
}

// listen offers TLS if certificate is not nil: with STARTTLS, or else from the start of a connection.
func (s *smtpServer) listen(certificate *testbed.Certificate, usesImplicitTLS bool) {
	listener, err := net.Listen("tcp", s.address)
	if err != nil {
		s.t.Fatal(err)
	}
	server := smtp.NewServer(smtp.BackendFunc(func(conn *smtp.Conn) (smtp.Session, error) { return &session{server: s, conn: conn}, nil }))
	server.AllowInsecureAuth, server.ErrorLog = true, log.New(io.Discard, "", 0)
	if certificate != nil {
		server.TLSConfig = &tls.Config{Certificates: []tls.Certificate{certificate.Pair}, MinVersion: tls.VersionTLS12}
	}
	if usesImplicitTLS {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	s.t.Cleanup(func() { _ = server.Close() })
}

// setReplyCode makes a command fail, or succeed again if code is 0.
func (s *smtpServer) setReplyCode(command string, code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replyCodes[command] = code
}

func (s *smtpServer) handleCommand(command string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commandCounts[command]++
	if code := s.replyCodes[command]; code != 0 {
		return &smtp.SMTPError{Code: code, Message: "injected failure"}
	}
	return nil
}

func (s *smtpServer) countCommands(command string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.commandCounts[command]
}

func (s *smtpServer) waitForCommands(command string, expectedCount int) {
	s.t.Helper()
	testbed.WaitUntil(s.t, func() error {
		if count := s.countCommands(command); count < expectedCount {
			return fmt.Errorf("got %s %d times, expected %d", command, count, expectedCount)
		}
		return nil
	})
}

// listMessages returns the messages whose recipient starts with prefix.
func (s *smtpServer) listMessages(prefix string) (messages []message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, m := range s.messages {
		if strings.HasPrefix(m.recipient, prefix) {
			messages = append(messages, m)
		}
	}
	return messages
}

// waitForMessage returns the first message to recipient whose body contains text.
func (s *smtpServer) waitForMessage(recipient, text string) (found message) {
	s.t.Helper()
	testbed.WaitUntil(s.t, func() error {
		for _, found = range s.listMessages(recipient) {
			if strings.Contains(found.body, text) {
				return nil
			}
		}
		return fmt.Errorf("no message to %s contains %q: %v", recipient, text, s.listMessages(recipient))
	})
	return found
}

type session struct {
	server          *smtpServer
	conn            *smtp.Conn
	user, recipient string
}

func (*session) Reset()                   {}
func (*session) Logout() error            { return nil }
func (*session) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *session) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		if password != smtpPassword {
			return smtp.ErrAuthFailed
		}
		s.user = user
		return s.server.handleCommand("AUTH")
	}), nil
}

func (s *session) Mail(string, *smtp.MailOptions) error { return s.server.handleCommand("MAIL") }

func (s *session) Rcpt(recipient string, _ *smtp.RcptOptions) error {
	s.recipient = recipient
	return s.server.handleCommand("RCPT " + recipient)
}

func (s *session) Data(content io.Reader) error {
	parsed, err := mail.ReadMessage(content)
	if err != nil {
		return err
	}
	body, err := io.ReadAll(quotedprintable.NewReader(parsed.Body))
	if err != nil {
		return err
	}
	if err := s.server.handleCommand("DATA " + s.recipient); err != nil {
		return err
	}
	_, isEncrypted := s.conn.TLSConnectionState()
	s.server.mu.Lock()
	defer s.server.mu.Unlock()
	s.server.messages = append(s.server.messages, message{s.recipient, s.user, isEncrypted, parsed.Header, string(body)})
	return nil
}
