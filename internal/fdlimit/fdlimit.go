// Package fdlimit divides the process's file descriptor limit between outbound requests and everything else.
package fdlimit

const (
	minReserved = 128
	minOutbound = 16
	// A dial can hold two sockets at once: the A and AAAA queries, or an IPv6 and an IPv4 connection attempt.
	socketsPerAttempt = 2
)

// Budget is the share of a descriptor limit that deliveries may use.
type Budget struct {
	// Limit is the descriptor limit of the process.
	Limit int
	// OutboundSockets limits the sockets to endpoints, including idle connections.
	OutboundSockets int
	// Attempts is the number of concurrent attempts that always fit in OutboundSockets.
	Attempts int
}

// ReadBudget returns the budget of this process. The Go runtime has already raised the soft limit to the hard limit.
func ReadBudget() Budget { return NewBudget(readLimit()) }

// NewBudget reserves a quarter of limit for API connections, Redis and files.
func NewBudget(limit int) Budget {
	outbound := max(limit-max(limit/4, minReserved), minOutbound)
	return Budget{Limit: limit, OutboundSockets: outbound, Attempts: outbound / socketsPerAttempt}
}
