package redisconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/apperr"
)

// Values of Durability.Fsync for a server that does not reveal appendfsync.
const (
	fsyncUnchecked = "unchecked"
	fsyncAssumed   = "assumed"
)

// CodeNotDurable is the error code of a write that was rejected because of a primary's settings.
const CodeNotDurable = "store_not_durable"

var (
	errLoading = errors.New("the server is loading its data")
	// errUnverified does not name a setting to change, so Open reports it separately.
	errUnverified = apperr.New(apperr.Unavailable, CodeNotDurable,
		"Redis denies CONFIG GET, so it may lose accepted events undetected; allow the Redis user +config|get")
)

// serverSettings is a server's INFO and the configuration that affects durability.
type serverSettings struct {
	info   Info
	config map[string]string // a parameter is missing if CONFIG GET is denied, as on many managed servers
}

// readSettings takes one round trip. It fails while the server loads its data, when INFO reports the AOF as disabled.
func readSettings(ctx context.Context, pipe redis.Pipeliner) (serverSettings, error) {
	info := pipe.Info(ctx)
	replies := map[string]*redis.MapStringStringCmd{}
	for _, name := range []string{"appendfsync", "no-appendfsync-on-rewrite", "busy-reply-threshold", "maxmemory-policy"} {
		replies[name] = pipe.ConfigGet(ctx, name)
	}
	if _, err := pipe.Exec(ctx); err != nil && !isErrorReply(err) {
		return serverSettings{}, err
	}
	settings := serverSettings{info: parseInfo(info.Val()), config: map[string]string{}}
	for name, reply := range replies {
		if err := reply.Err(); err != nil && !isErrorReply(err) {
			return settings, err
		}
		settings.config[name] = reply.Val()[name]
	}
	if settings.info["loading"] == "1" {
		return settings, errLoading
	}
	return settings, info.Err()
}

func (s serverSettings) isSentinel() bool {
	return s.info["redis_mode"] == "sentinel" || s.info["server_mode"] == "sentinel"
}

func (s serverSettings) getEvictionPolicy() string {
	return cmp.Or(s.info["maxmemory_policy"], s.config["maxmemory-policy"])
}

// getFsync returns the value of Durability.Fsync.
func (c *Conn) getFsync(s serverSettings) string {
	if s.info["aof_enabled"] == "1" {
		c.hasSeenAOF.Store(true)
	}
	isAssumed := s.config["appendfsync"] == "" && c.config.AssumeDurable
	// A provider may persist writes without an AOF. That cannot explain a missing AOF under Sentinel, or where another
	// primary had one.
	if s.info["aof_enabled"] == "0" && (!isAssumed || c.config.Mode == "sentinel" || c.hasSeenAOF.Load()) {
		return "off"
	}
	if isAssumed {
		return fsyncAssumed
	}
	return cmp.Or(s.config["appendfsync"], fsyncUnchecked)
}

// listLossySettings returns the configuration lines that the server lacks and needs in order not to lose writes.
func listLossySettings(s serverSettings, fsync string) (lines []string) {
	if fsync == "off" {
		lines = append(lines, "appendonly yes")
	}
	if fsync != "always" && fsync != fsyncUnchecked && fsync != fsyncAssumed && s.config["appendfsync"] != "always" {
		lines = append(lines, "appendfsync always")
	}
	if s.config["no-appendfsync-on-rewrite"] == "yes" {
		lines = append(lines, "no-appendfsync-on-rewrite no")
	}
	// After this threshold, a member processes a failover in the middle of a script. It then keeps half of the script's
	// writes as a replica, and strands deliveries when it is promoted again.
	if s.info["cluster_enabled"] == "1" && cmp.Or(s.config["busy-reply-threshold"], "0") != "0" {
		lines = append(lines, "busy-reply-threshold 0")
	}
	return lines
}

// listRequiredSettings returns the missing configuration lines that Config does not waive.
func (c *Conn) listRequiredSettings(s serverSettings, fsync string) (lines []string) {
	if !c.config.AllowLossy {
		lines = listLossySettings(s, fsync)
	}
	if evictsAnyKey(s.getEvictionPolicy()) {
		lines = append(lines, "maxmemory-policy noeviction")
	}
	return lines
}

func evictsAnyKey(policy string) bool { return strings.HasPrefix(policy, "allkeys") }

// checkDurability returns the error for writes to a server with these settings, or nil if they are acceptable.
func (c *Conn) checkDurability(s serverSettings, fsync string) *apperr.Error {
	if lines := c.listRequiredSettings(s, fsync); len(lines) > 0 {
		return apperr.New(apperr.Unavailable, CodeNotDurable,
			"the Redis primary may lose accepted events, so writes are rejected until it has these settings: %s", strings.Join(lines, ", "))
	}
	if fsync == fsyncUnchecked && !c.config.AllowLossy {
		return errUnverified
	}
	return nil
}

// validateServer returns the reason for which Open rejects a primary.
func (c *Conn) validateServer(s serverSettings) error {
	major, _, _ := strings.Cut(s.info["redis_version"], ".")
	if n, err := strconv.Atoi(major); err == nil && n < 7 {
		return fmt.Errorf("this is Redis %s; Recapito needs Redis 7.0 or later, or Valkey", s.info["redis_version"])
	}
	fsync := c.getFsync(s)
	switch required := c.listRequiredSettings(s, fsync); {
	case s.isSentinel():
		return errors.New("Config.URL names a Sentinel; add Config.Mode sentinel")
	case s.info["cluster_enabled"] == "1" && c.cluster == nil:
		return errors.New("Config.URL names a node of a cluster; add Config.Mode cluster")
	case len(required) > 0:
		return fmt.Errorf("this Redis may lose events that Recapito has accepted. Add these lines to its configuration:\n\n  %s\n\n%s",
			strings.Join(required, "\n  "), c.describeWaivers(s))
	case fsync == fsyncUnchecked && !c.config.AllowLossy:
		return errors.New("this Redis does not reveal appendfsync, so it may lose events that Recapito has accepted. " +
			"Allow the Redis user CONFIG GET (+config|get); or, if the provider guarantees that acknowledged writes are durable, " +
			"set Config.AssumeDurable; or accept the risk with Config.AllowLossy")
	case s.info["maxmemory"] == "" && !c.config.HasMemoryBudget:
		return errors.New("this Redis does not report maxmemory in INFO; set Config.MemoryBudget to at most 75% of its memory limit")
	}
	if lines := listLossySettings(s, fsync); len(lines) > 0 {
		c.config.Logger.Warn().Strs("mended_by", lines).Msg("Redis may lose accepted events")
	} else if fsync == fsyncUnchecked {
		c.config.Logger.Warn().Msg("Redis does not reveal appendfsync, so it is unchecked; it should be always")
	}
	return nil
}

func (c *Conn) describeWaivers(s serverSettings) string {
	switch policy := s.getEvictionPolicy(); {
	case evictsAnyKey(policy):
		return "maxmemory-policy is " + policy + ", which corrupts the store, so no option waives it"
	case s.config["appendfsync"] == "" && !c.config.AssumeDurable && c.config.Mode != "sentinel":
		return "or accept that risk with Config.AllowLossy; or, if the provider persists writes without an AOF, set Config.AssumeDurable"
	}
	return "or accept that risk with Config.AllowLossy"
}
