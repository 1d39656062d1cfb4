package redisconn

import (
	"time"

	"github.com/recapito/recapito/store/internal/record"
)

// Reply is an array that a script returned. The accessors panic on an unexpected type, which is a bug in the script.
type Reply []any

// Int returns element i as an integer.
func (r Reply) Int(i int) int { return int(r[i].(int64)) }

// Bool returns element i, which is 0 or 1, as a boolean.
func (r Reply) Bool(i int) bool { return r.Int(i) == 1 }

// Text returns element i as a string.
func (r Reply) Text(i int) string { return r[i].(string) }

// List returns element i as a nested array.
func (r Reply) List(i int) Reply { return r[i].([]any) }

// Time returns element i, in milliseconds since the epoch, as a time.
func (r Reply) Time(i int) time.Time { return record.FromMillis(r[i].(int64)) }

// Map returns alternating names and values as a map.
func (r Reply) Map() map[string]string {
	fields := make(map[string]string, len(r)/2)
	for i := 0; i < len(r); i += 2 {
		fields[r.Text(i)] = r.Text(i + 1)
	}
	return fields
}
