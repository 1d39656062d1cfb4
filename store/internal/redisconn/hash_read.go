package redisconn

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// HashRead is an HMGET that precedes a Call's script on the same connection. It is not atomic with the script.
type HashRead struct {
	Key    string
	Fields []string

	command *redis.SliceCmd
	values  []string
}

// Take returns the next count values, in the order of Fields. A missing field's value is "".
func (r *HashRead) Take(count int) (values []string) {
	values, r.values = r.values[:count:count], r.values[count:]
	return values
}

func appendReads(ctx context.Context, pipe redis.Pipeliner, reads []*HashRead) {
	for _, read := range reads {
		if len(read.Fields) > 0 {
			read.command = pipe.HMGet(ctx, read.Key, read.Fields...)
		}
	}
}

// collectReads stores the results of the commands from appendReads.
func collectReads(reads []*HashRead) error {
	for _, read := range reads {
		if read.command == nil {
			continue
		}
		values, err := read.command.Result()
		if err != nil {
			return err
		}
		read.values = make([]string, len(values))
		for i, value := range values {
			read.values[i], _ = value.(string)
		}
	}
	return nil
}
