package audit

import (
	"context"
	"math/rand/v2"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/recapito/recapito/internal/webhook"
)

type requestKey struct{}

type requestInfo struct {
	id, remoteAddress string
	forwardedFor      []string
}

// ResolveRequestID returns r's X-Request-Id header if it is valid, and otherwise a random id.
func ResolveRequestID(r *http.Request) string {
	if values := r.Header["X-Request-Id"]; len(values) > 0 && webhook.CheckName("", values[0]) == nil {
		return values[0]
	}
	return strconv.FormatUint(rand.Uint64()|1<<63, 16) // setting the top bit guarantees 16 hex digits
}

// NewRequestContext returns r's context with its source address and requestID, for the entries that it causes.
func NewRequestContext(r *http.Request, requestID string) context.Context {
	return context.WithValue(r.Context(), requestKey{}, &requestInfo{requestID, r.RemoteAddr, r.Header["X-Forwarded-For"]})
}

// SetRequest sets RequestID and SourceAddress from a context of NewRequestContext.
func (e *Entry) SetRequest(ctx context.Context, trustedProxies []netip.Prefix) {
	if request, ok := ctx.Value(requestKey{}).(*requestInfo); ok {
		e.RequestID, e.SourceAddress = request.id, request.resolveSourceAddress(trustedProxies)
	}
}

// resolveSourceAddress reads X-Forwarded-For from the right while the sender is a trusted proxy. Anything further left
// is the client's own claim.
func (r *requestInfo) resolveSourceAddress(trustedProxies []netip.Prefix) string {
	source, ok := parseAddress(r.remoteAddress)
	if !ok {
		return ""
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.forwardedFor, ","), ",")) {
		address, ok := parseAddress(strings.TrimSpace(hop))
		if !ok || !slices.ContainsFunc(trustedProxies, func(network netip.Prefix) bool { return network.Contains(source) }) {
			break
		}
		source = address
	}
	return source.String()
}

// parseAddress parses an IP address with an optional port.
func parseAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	if withPort, portErr := netip.ParseAddrPort(text); portErr == nil {
		address, err = withPort.Addr(), nil
	}
	return address.Unmap().WithZone(""), err == nil
}
