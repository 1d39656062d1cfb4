package main

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func (b *bench) readRedisInfo(s *service, section, field string) int {
	info := s.redis.InfoMap(context.Background(), section)
	b.must(info.Err())
	value, err := strconv.Atoi(info.Item(section, field))
	b.must(err)
	return value
}

// readStoredBytes returns used_memory minus the client and AOF buffers.
func (b *bench) readStoredBytes(s *service) float64 {
	time.Sleep(1100 * time.Millisecond) // Redis updates mem_clients_normal once per second.
	memory := func(field string) int { return b.readRedisInfo(s, "Memory", field) }
	return float64(memory("used_memory") - memory("mem_clients_normal") - memory("mem_aof_buffer"))
}

// waitForAOFRewrite waits for any AOF rewrite that populating the store has triggered.
func (b *bench) waitForAOFRewrite(s *service) {
	testbed.WaitUntil(b, func() error {
		if b.readRedisInfo(s, "Persistence", "aof_rewrite_in_progress") != 0 {
			return errors.New("the append-only file is being rewritten")
		}
		return nil
	})
}

// measureLongestCommand calls runWork, and returns the seconds of the slowest Redis command or script during it.
// It returns 0 if none exceeded 0.1 ms.
func (b *bench) measureLongestCommand(s *service, runWork func()) (longest float64) {
	ctx := context.Background()
	b.must(s.redis.Do(ctx, "CONFIG", "SET", "slowlog-log-slower-than", 100, "slowlog-max-len", 1_000_000).Err())
	for range 2 { // Resetting a long SLOWLOG takes tens of milliseconds, and is itself logged.
		b.must(s.redis.SlowLogReset(ctx).Err())
	}
	runWork()
	entries, err := s.redis.SlowLogGet(ctx, -1).Result()
	b.must(err)
	for _, entry := range entries {
		longest = max(longest, entry.Duration.Seconds())
	}
	return longest
}
