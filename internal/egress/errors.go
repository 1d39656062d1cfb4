package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"syscall"

	"github.com/recapito/recapito/internal/apperr"
)

// proxyStatusError is the HTTP status with which the proxy rejected a request.
type proxyStatusError int

func (e proxyStatusError) Error() string { return "the egress proxy returned " + FormatStatus(int(e)) }

// FormatStatus returns code with its standard reason phrase, such as "404 Not Found", never the peer's phrase.
func FormatStatus(code int) string {
	return strings.TrimSpace(strconv.Itoa(code) + " " + http.StatusText(code))
}

// IsLocalFailure reports whether err is independent of the endpoint: the proxy is down or rejects this node's
// credentials, or the process is out of file descriptors.
func IsLocalFailure(err error) bool {
	status, _ := errors.AsType[proxyStatusError](err)
	return status == http.StatusProxyAuthRequired || isProxyDown(err) || isOutOfSockets(err)
}

func isOutOfSockets(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

func isProxyDown(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "proxyconnect"
}

// IsTimeout reports whether err is an exceeded deadline or a network timeout.
func IsTimeout(err error) bool {
	timeout, ok := errors.AsType[net.Error](err)
	return errors.Is(err, context.DeadlineExceeded) || ok && timeout.Timeout()
}

// DescribeError returns a message for an error from Do or GetAuthorization that is safe to show to the endpoint's owner.
// err.Error() is not: it can contain the URL's query string, internal addresses and text sent by the peer.
func DescribeError(err error) string {
	if status, ok := errors.AsType[proxyStatusError](err); ok {
		return status.Error()
	}
	if isOutOfSockets(err) {
		return "the sender ran out of file descriptors"
	}
	if isProxyDown(err) {
		return "the egress proxy could not be reached or did not respond"
	}
	if errors.Is(err, errTunnelClosed) {
		return errTunnelClosed.Error()
	}
	if tokenErr, ok := errors.AsType[tokenError](err); ok {
		return "no OAuth2 token was issued: " + describeTokenError(tokenErr.error)
	}
	return describeRequestError(err)
}

func describeTokenError(err error) string {
	if _, ok := errors.AsType[*tokenStatusError](err); ok || errors.Is(err, errUnusableToken) {
		return err.Error()
	}
	return describeRequestError(err)
}

func describeRequestError(err error) string {
	if blocked, ok := errors.AsType[blockedError](err); ok {
		return "the URL " + blocked.Error()
	}
	if appErr, ok := errors.AsType[*apperr.Error](err); ok {
		return appErr.Detail
	}
	if dnsErr, ok := errors.AsType[*net.DNSError](err); ok {
		if dnsErr.IsNotFound {
			return "the host name was not found in DNS"
		}
		return "the DNS lookup of the host name failed"
	}
	if text := describeTLSError(err); text != "" {
		return text
	}
	op, _ := errors.AsType[*net.OpError](err)
	switch dialing := op != nil && op.Op == "dial"; {
	case IsTimeout(err):
		return "the request timed out"
	case errors.Is(err, syscall.ECONNREFUSED):
		return "the connection was refused: no server is listening on that port"
	case errors.Is(err, syscall.EHOSTUNREACH), errors.Is(err, syscall.ENETUNREACH):
		return "there is no route to the host"
	case dialing:
		return "the connection could not be established"
	case errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "the connection was reset before a response was received"
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), op != nil:
		return "the connection was closed before a complete response was received"
	}
	return describeProtocolError(err.Error())
}

// describeProtocolError matches on the error text, because net/http exports no types for these errors.
func describeProtocolError(text string) string {
	switch {
	case strings.Contains(text, "headers exceeded"), strings.Contains(text, "header list larger"):
		return fmt.Sprintf("the response headers are larger than %d KiB", maxResponseHeaderBytes>>10)
	case strings.Contains(text, "malformed"):
		return "the response is not valid HTTP"
	case strings.Contains(text, "stream error"), strings.Contains(text, "http2: "):
		return `the server aborted the HTTP/2 request; if that recurs, set http_version to "1.1"`
	default:
		return "the server aborted the request, or its response is not valid HTTP"
	}
}
