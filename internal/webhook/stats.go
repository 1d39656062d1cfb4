package webhook

import "time"

// Resolution is the width of a Bucket.
type Resolution string

// Minute buckets are retained for three hours, and hour buckets for a week.
const (
	ByMinute Resolution = "minute"
	ByHour   Resolution = "hour"
)

// Bucket holds the delivery statistics of one minute or hour. Latency is the endpoints' response time.
type Bucket struct {
	Start         time.Time `json:"start"`
	Delivered     int       `json:"delivered"`
	Failed        int       `json:"failed"` // attempts
	Dead          int       `json:"dead"`
	MeanLatencyMS float64   `json:"mean_latency_ms"`
	MaxLatencyMS  int       `json:"max_latency_ms"`
}
