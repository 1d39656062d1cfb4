package email

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"

	"github.com/wneessen/go-mail"
)

const (
	dialTimeout = 30 * time.Second
	// replyTimeout is what RFC 5321, section 4.5.3.2, recommends for the greeting, MAIL and RCPT.
	replyTimeout = 5 * time.Minute
	quitTimeout  = time.Second

	codeAuthRequired      = 530
	codeTooManyRecipients = 552
)

// smtpSession is a connection to the server that is opened on demand.
type smtpSession struct {
	server *Server
	client *mail.Client
	conn   net.Conn
	// stopWatch stops closing conn when the context of connect ends. go-mail uses a context only to dial.
	stopWatch func() bool
}

// connect opens and authenticates the connection, unless it is open.
func (s *smtpSession) connect(ctx context.Context) error {
	if s.client != nil {
		return nil
	}
	tlsConfig, err := s.server.url.LoadTLSConfig()
	if err != nil {
		return err
	}
	tlsConfig.ServerName = cmp.Or(tlsConfig.ServerName, s.server.host)
	dial := func(dialCtx context.Context, network, address string) (net.Conn, error) {
		conn, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(dialCtx, network, address)
		if err != nil {
			return nil, err
		}
		s.conn, s.stopWatch = conn, context.AfterFunc(ctx, func() { _ = conn.Close() })
		if s.server.usesImplicitTLS {
			return tls.Client(conn, tlsConfig), nil
		}
		return conn, nil
	}
	client, err := mail.NewClient(s.server.host, append(s.server.listClientOptions(), mail.WithTLSConfig(tlsConfig), mail.WithDialContextFunc(dial))...)
	if err == nil {
		err = client.DialWithContext(ctx)
	}
	if err != nil {
		s.close()
		return err
	}
	s.client = client
	return nil
}

func (s *Server) listClientOptions() []mail.Option {
	policy := mail.NoTLS
	if s.usesStartTLS {
		policy = mail.TLSMandatory
	}
	options := []mail.Option{mail.WithPort(s.port), mail.WithTLSPolicy(policy), mail.WithTimeout(replyTimeout), mail.WithoutNoop(), mail.WithoutRset()}
	if name := s.url.Options.Get("helo"); name != "" {
		options = append(options, mail.WithHELO(name))
	}
	if s.url.User != "" { // ParseURL allows credentials only with TLS or on loopback
		options = append(options, mail.WithUsername(s.url.User), mail.WithPassword(s.url.Password),
			mail.WithOpportunisticSMTPAuth(mail.SMTPAuthPlainNoEnc, mail.SMTPAuthLoginNoEnc))
	}
	return options
}

// send submits a message that has one recipient. The error is nil only with Sent.
func (s *smtpSession) send(ctx context.Context, message *mail.Msg) (Result, error) {
	if err := s.connect(ctx); err != nil {
		return Failed, err
	}
	err := s.client.Send(message)
	if err == nil {
		return Sent, nil
	}
	s.close() // its state is unknown, as after 421 or a timeout
	return classifyError(err), err
}

// classifyError applies RFC 5321, section 4.2.1: 5yz is permanent, and 4yz or no reply is temporary. A failure before
// RCPT would be the same for every message, so it is the server's, and discards none.
func classifyError(err error) Result {
	sendErr, ok := errors.AsType[*mail.SendError](err)
	if !ok || sendErr.Reason == mail.ErrConnCheck || sendErr.Reason == mail.ErrSMTPMailFrom {
		return Failed
	}
	switch code := sendErr.ErrorCode(); {
	case code == codeAuthRequired:
		return Failed
	case code == codeTooManyRecipients && sendErr.Reason == mail.ErrSMTPRcptTo: // means 452; section 4.5.3.1.10
		return Deferred
	case code >= 500:
		return Rejected
	default:
		return Deferred
	}
}

func (s *smtpSession) close() {
	conn := s.conn
	if conn == nil {
		return
	}
	if s.client != nil {
		timeout := time.AfterFunc(quitTimeout, func() { _ = conn.Close() })
		_ = s.client.Close() // sends QUIT; every message has its result already
		timeout.Stop()
	}
	s.stopWatch()
	_ = conn.Close()
	s.client, s.conn = nil, nil
}
