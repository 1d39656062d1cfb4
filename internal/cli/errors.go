package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

// The exit codes.
const (
	exitFailed      = 1
	exitUsage       = 2
	exitUnavailable = 3
	exitDenied      = 4
	exitNotFound    = 5
	exitInterrupted = 130
)

// errAlreadyReported sets exit code 1 for a command that has already printed the failure.
var errAlreadyReported = errors.New("failed")

type usageError struct{ error }

// NewUsageError wraps err as a usage error, which refers to --help and has exit code 2.
func NewUsageError(cmd *cobra.Command, err error) error {
	return usageError{fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())}
}

func usageErrorf(cmd *cobra.Command, format string, args ...any) error {
	return NewUsageError(cmd, fmt.Errorf(format, args...))
}

// ReportError prints the error of any command, and returns its exit code.
func ReportError(err error) int {
	if !errors.Is(err, errAlreadyReported) {
		fmt.Fprintln(os.Stderr, "recapito:", escapeBlock(err.Error()))
	}
	_, isUsageErr := errors.AsType[usageError](err)
	switch {
	case isUsageErr:
		return exitUsage
	case errors.Is(err, context.Canceled):
		return exitInterrupted
	case client.Temporary(err):
		return exitUnavailable
	case errors.Is(err, client.ErrUnauthorized), errors.Is(err, client.ErrForbidden):
		return exitDenied
	case errors.Is(err, client.ErrNotFound):
		return exitNotFound
	default:
		return exitFailed
	}
}

// A messageError replaces the message of its cause and keeps the cause's exit code.
type messageError struct {
	message string
	cause   error
}

func (e messageError) Error() string { return e.message }
func (e messageError) Unwrap() error { return e.cause }

func withMessage(cause error, format string, args ...any) error {
	return messageError{fmt.Sprintf(format, args...), cause}
}

// simplifyError replaces the verbose messages of net/http and context with short ones.
func simplifyError(err error) error {
	if _, wrapped := errors.AsType[messageError](err); wrapped {
		return err
	}
	if errors.Is(err, context.Canceled) {
		return withMessage(err, "interrupted")
	}
	_, isConnectionErr := errors.AsType[*client.ConnectionError](err)
	urlErr, ok := errors.AsType[*url.Error](err)
	if !ok || !isConnectionErr {
		return err
	}
	cause := urlErr.Err
	if opErr, ok := errors.AsType[*net.OpError](cause); ok {
		cause = opErr.Err
	}
	target, _ := url.Parse(urlErr.URL) // net/http formatted it from a parsed URL
	return withMessage(err, "no response from %s://%s (%v)", target.Scheme, target.Host, cause)
}

// withHint appends a CLI-specific hint to err, if there is one.
func (s *session) withHint(err error) error {
	if _, wrapped := errors.AsType[messageError](err); wrapped || err == nil {
		return err
	}
	if hint := s.findHint(err); hint != "" {
		return withMessage(err, "%v\n%s", simplifyError(err), hint)
	}
	return simplifyError(err)
}

func (s *session) findHint(err error) string {
	apiErr, isAPIErr := errors.AsType[*client.Error](err)
	_, isConnectionErr := errors.AsType[*client.ConnectionError](err)
	_, isCertificateErr := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isCertificateErr:
		return "If a private CA signed the server's certificate, add it to the system trust store, or on Linux set SSL_CERT_FILE."
	case isConnectionErr:
		return "Start the server with `recapito serve`, or set its address with --url or RECAPITO_URL."
	case isAPIErr && apiErr.Code == "":
		return "Check that " + s.config.URL + " is the server's address; --url or RECAPITO_URL overrides it."
	case errors.Is(err, client.ErrUnauthorized) && s.config.APIKey == "":
		return "Set an API key with --api-key or RECAPITO_API_KEY. The key in " + s.dataDir.APIKeyFile() + " is used only for " + s.dataDir.URL() + ", and only if the file is readable."
	case errors.Is(err, client.ErrUnauthorized):
		return "Set an API key for " + s.config.URL + " with --api-key or RECAPITO_API_KEY."
	case errors.Is(err, client.ErrNotFound) && !s.isFlagSet("tenant") && s.formatScope() != "":
		return "The lookup was in tenant " + defaultTenant + "; select another with --tenant or RECAPITO_TENANT."
	default:
		return ""
	}
}
