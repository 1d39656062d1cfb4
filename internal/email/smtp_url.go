package email

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/source/brokerurl"
)

// Server is an SMTP relay.
type Server struct {
	Name string // its URL without credentials and options

	url                           *brokerurl.URL
	host                          string
	port                          int
	usesImplicitTLS, usesStartTLS bool
}

// ParseURL parses smtp[s]://[user:password@]host[:port][?options]. No error contains the credentials.
func ParseURL(rawURL string) (*Server, error) {
	defaultPort := map[string]string{"smtp": "587", "smtps": "465"}[strings.SplitN(rawURL, "://", 2)[0]]
	if defaultPort == "" {
		return nil, errors.New("expected a URL that starts with smtp:// or smtps://")
	}
	parsed, err := brokerurl.Parse(rawURL, "starttls", "helo")
	switch {
	case err != nil:
		return nil, err
	case len(parsed.Hosts) > 1 || parsed.Path != "":
		return nil, errors.New("expected one host and no path, as in smtp://user:password@smtp.example.com:587")
	case (parsed.User == "") != (parsed.Password == ""):
		return nil, errors.New("expected both a user name and a password, or neither")
	}
	address := parsed.ListAddresses(defaultPort)[0]
	s := &Server{Name: parsed.Scheme + "://" + address, url: parsed, usesImplicitTLS: parsed.Scheme == "smtps"}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, errors.New("expected HOST or HOST:PORT, with an IPv6 address in brackets")
	}
	s.host = host
	s.port, _ = strconv.Atoi(port) // brokerurl has validated it
	if err := s.resolveStartTLS(); err != nil {
		return nil, err
	}
	if err := parsed.CheckTLS(s.usesImplicitTLS || s.usesStartTLS, "add starttls=true, or use smtps://"); err != nil {
		return nil, err
	}
	return s, nil
}

// resolveStartTLS requires STARTTLS by default, except on loopback, where a relay rarely has a valid certificate.
func (s *Server) resolveStartTLS() error {
	address, _ := netip.ParseAddr(s.host)
	isLoopback := address.IsLoopback() || strings.EqualFold(s.host, "localhost")
	switch option := s.url.Options.Get("starttls"); {
	case option == "":
		s.usesStartTLS = !s.usesImplicitTLS && !isLoopback
	case s.usesImplicitTLS:
		return errors.New("smtps:// always uses TLS; remove the option starttls, or use smtp://")
	case option == "true":
		s.usesStartTLS = true
	case option != "false":
		return fmt.Errorf("the option starttls is %.20q; expected true or false", option)
	case s.url.User != "" && !isLoopback:
		return errors.New("starttls=false would send the password unencrypted; remove that option or the credentials")
	}
	return nil
}
