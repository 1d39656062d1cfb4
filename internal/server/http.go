package server

import (
	"crypto/tls"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/pprof"
	"strings"
	"sync"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/rs/zerolog"

	"github.com/recapito/recapito/internal/textfile"
)

func newHTTPServer(handler http.Handler, logger zerolog.Logger) *http.Server {
	return &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 10 * time.Second,
		ReadTimeout:       30 * time.Second,
		// WriteTimeout starts after the request headers, so it covers the body, a long poll or test request, and the response.
		WriteTimeout:   100 * time.Second,
		IdleTimeout:    2 * time.Minute,
		MaxHeaderBytes: 64 << 10,
		ErrorLog:       log.New(httpLogWriter{logger}, "", 0),
	}
}

// httpLogWriter forwards net/http's error log. Any client can trigger most messages, so they are logged at debug level.
type httpLogWriter struct{ logger zerolog.Logger }

func (l httpLogWriter) Write(line []byte) (int, error) {
	level, message := zerolog.DebugLevel, strings.TrimSpace(string(line))
	if strings.Contains(message, "panic serving") || strings.Contains(message, "Accept error") {
		level = zerolog.ErrorLevel
	}
	l.logger.WithLevel(level).Str("error", message).Msg("HTTP server error")
	return len(line), nil
}

// openListener listens on c.Listen and returns the listener's URL for local clients.
func (c *Config) openListener() (listener net.Listener, url string, err error) {
	var tlsConfig *tls.Config
	if c.TLSCert != "" {
		reloader := &certificateReloader{certFile: c.TLSCert, keyFile: c.TLSKey, logger: c.Logger}
		if err := reloader.load(); err != nil {
			return nil, "", err
		}
		tlsConfig = &tls.Config{GetCertificate: reloader.getCertificate, NextProtos: []string{"h2", "http/1.1"}}
	}
	if listener, err = net.Listen("tcp", c.Listen); err != nil {
		return nil, "", fmt.Errorf("%w; choose another address with --listen", err)
	}
	address := *listener.Addr().(*net.TCPAddr)
	if address.IP.IsUnspecified() {
		address.IP = net.IPv4(127, 0, 0, 1)
	}
	if tlsConfig != nil {
		return tls.NewListener(listener, tlsConfig), "https://" + address.String(), nil
	}
	return listener, "http://" + address.String(), nil
}

// certificateReloader reloads the TLS certificate and key at most once a minute, so that a renewal needs no restart.
type certificateReloader struct {
	certFile, keyFile string
	logger            zerolog.Logger

	mu          sync.Mutex
	certificate *tls.Certificate
	loadedAt    time.Time
}

func (r *certificateReloader) load() error {
	r.loadedAt = time.Now()
	certificate, err := textfile.LoadKeyPair(r.certFile, r.keyFile)
	if err != nil {
		return fmt.Errorf("read --tls-cert and --tls-key: %w", err)
	}
	r.certificate = &certificate
	return nil
}

func (r *certificateReloader) getCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Since(r.loadedAt) > time.Minute {
		if err := r.load(); err != nil {
			r.logger.Error().Err(err).Msg("TLS certificate reload failed; keeping the current certificate")
		}
	}
	return r.certificate, nil
}

// serveProfiles serves pprof until stop is called. pprof is unauthenticated, so address must be a loopback address.
func serveProfiles(address string, logger zerolog.Logger) (stop func(), err error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil || !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("--pprof-listen must be a loopback address such as 127.0.0.1:6060, not %q", address)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("--pprof-listen: %w", err)
	}
	router := chi.NewRouter()
	router.Handle("/debug/pprof", http.RedirectHandler("/debug/pprof/", http.StatusTemporaryRedirect))
	router.HandleFunc("/debug/pprof/*", pprof.Index)
	router.HandleFunc("/debug/pprof/profile", pprof.Profile)
	router.HandleFunc("/debug/pprof/trace", pprof.Trace)
	profiler := newHTTPServer(router, logger)
	go func() { _ = profiler.Serve(listener) }()
	logger.Info().Str("url", "http://"+listener.Addr().String()+"/debug/pprof/").Msg("profiling")
	return func() { _ = profiler.Close() }, nil
}
