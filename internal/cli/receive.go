package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/jedib0t/go-pretty/v6/text"
	"github.com/spf13/cobra"
)

const (
	// maxReceivedBodyBytes fits the largest --max-payload, 16 MiB, plus the envelope.
	maxReceivedBodyBytes   = 17 << 20
	maxReceivedHeaderBytes = 64 << 10
	receiveReadTimeout     = 30 * time.Second
	receiveShutdownTimeout = 2 * time.Second
)

// A receiver is the state of the receive command: an HTTP server that prints each request and verifies its signature.
type receiver struct {
	verifierFlags
	address, secretFile string
	status              int

	mu      sync.Mutex // guards printer, so that concurrent requests do not interleave
	printer *printer
	stop    context.CancelFunc
}

func newReceiveCommand() *cobra.Command {
	r := &receiver{}
	cmd := &cobra.Command{
		Use:   "receive",
		Short: "Run a local endpoint that prints each request and verifies its signature",
		Long: `Run a local endpoint that prints each request and whether its signature is valid.

receive needs no running service. It accepts any method and path, and responds with
--status whether or not the signature is valid. A body over 17 MiB gets 413.
To deliver to it, start the service with --allow-networks 127.0.0.0/8.`,
		Example: indentExample(`
recapito receive --secret whsec_…
recapito receive --listen 127.0.0.1:9001 --secret-file secret.txt
recapito receive --status 503   # trigger retries`),
		Args:              func(cmd *cobra.Command, args []string) error { return checkArguments(cmd, nil, args) },
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return r.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringVar(&r.address, "listen", "127.0.0.1:9000", "the `host:port` to listen on; port 0 selects a free port")
	flags.StringArrayVar(&r.verifier.Secrets, "secret", nil, "the signing `secret`, or the public key for ed25519; repeat it to try several (default: no verification)")
	addNonEmptyFlag(cmd, &r.secretFile, "secret-file", "a `file` that contains the secret; --secret takes precedence")
	flags.IntVar(&r.status, "status", http.StatusOK, "the HTTP status `code` of each response, from 200 to 599")
	r.addFlags(cmd)
	return cmd
}

func (r *receiver) run(cmd *cobra.Command) error {
	if err := r.applyFlags(cmd); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", r.address)
	if err != nil {
		return fmt.Errorf("%w; choose another address with --listen", err)
	}
	r.printer = newPrinter(false)
	r.printer.logf("Ready. Receiving on http://%s and responding with %d; Ctrl-C stops.", listener.Addr(), r.status)
	return r.serve(cmd.Context(), listener)
}

// applyFlags validates the flags and completes r.verifier.
func (r *receiver) applyFlags(cmd *cobra.Command) error {
	if _, _, err := net.SplitHostPort(r.address); err != nil {
		return usageErrorf(cmd, "--listen is %.60q; expected host:port, such as 127.0.0.1:9000", r.address)
	}
	if r.status < 200 || r.status > 599 {
		return usageErrorf(cmd, "--status is %d; expected 200 to 599", r.status)
	}
	if slices.Contains(r.verifier.Secrets, "") {
		return usageErrorf(cmd, "--secret must not be empty")
	}
	if len(r.verifier.Secrets) == 0 && r.secretFile != "" {
		content, err := readText(cmd.Context(), r.secretFile)
		if err != nil {
			return fmt.Errorf("--secret-file: %w", err)
		}
		secret := strings.TrimSpace(string(content))
		if secret == "" {
			return fmt.Errorf("--secret-file %s is empty; expected the signing secret", r.secretFile)
		}
		r.verifier.Secrets = []string{secret}
	}
	return r.applyHeaderNames(cmd)
}

// serve handles requests until ctx is cancelled or a write to stdout fails.
func (r *receiver) serve(ctx context.Context, listener net.Listener) error {
	ctx, r.stop = context.WithCancel(ctx)
	defer r.stop()
	server := &http.Server{Handler: r, ReadTimeout: receiveReadTimeout, MaxHeaderBytes: maxReceivedHeaderBytes}
	defer server.Close()
	serveErr := make(chan error, 1)
	go func() { serveErr <- server.Serve(listener) }()
	select {
	case err := <-serveErr:
		return err
	case <-ctx.Done():
	}

	shutdownCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), receiveShutdownTimeout)
	defer cancel()
	_ = server.Shutdown(shutdownCtx) // after the timeout, Close drops the remaining connections
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.printer.err
}

// ServeHTTP prints the request before it responds, so a delivery that is recorded as successful has been printed.
func (r *receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(http.MaxBytesReader(w, request.Body, maxReceivedBodyBytes))

	r.mu.Lock()
	defer r.mu.Unlock()
	var result string
	status, color := r.status, text.FgRed
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		body, status, result = nil, http.StatusRequestEntityTooLarge, fmt.Sprintf("The body exceeds the limit of %d MiB.", maxReceivedBodyBytes>>20)
	} else if err != nil {
		body, status, result = nil, http.StatusBadRequest, fmt.Sprintf("The body could not be read: %v.", err)
	} else {
		color, result = r.describeSignature(capturedRequest{request.Header, body})
	}
	r.printRequest(request, body)
	r.printer.write(r.printer.colorize(color, escapeLine(result)) + fmt.Sprintf(" Responded with %d.\n\n", status))
	if r.printer.err != nil {
		status = http.StatusInternalServerError
		r.stop()
	}
	w.WriteHeader(status)
}

func (r *receiver) describeSignature(request capturedRequest) (text.Color, string) {
	if len(r.verifier.Secrets) == 0 {
		return text.FgYellow, "The signature was not verified: no --secret is set."
	}
	result := diagnoseSignature(r.verifier, request, false)
	if !result.Valid {
		return text.FgRed, result.Detail
	}
	return text.FgGreen, result.Detail
}

// printRequest indents the headers and the body, so that a sender cannot forge the unindented verification result.
func (r *receiver) printRequest(request *http.Request, body []byte) {
	const indent = "  "
	p := r.printer
	p.write(p.colorize(text.Faint, p.formatTime(time.Now())) + "  " + p.colorize(text.Bold, escapeLine(request.Method+" "+request.RequestURI)) + "\n")
	for _, name := range slices.Sorted(maps.Keys(request.Header)) {
		for _, value := range request.Header[name] {
			p.printf("%s%s: %s", indent, name, value)
		}
	}
	if len(body) > 0 {
		p.write("\n" + indent + strings.ReplaceAll(escapeBlock(string(body)), "\n", "\n"+indent) + "\n")
	}
}
