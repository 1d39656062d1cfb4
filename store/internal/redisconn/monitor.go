package redisconn

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/tick"
)

const (
	inspectionInterval = time.Second
	// singleAddress is the key in serverStates unless Mode is "cluster". Under Sentinel, it stands for the current primary.
	singleAddress = ""
)

// Durability holds the persistence settings of the least durable primary.
type Durability struct {
	Mode         string
	Fsync        string // "always", "everysec", "no", "off", "unchecked" or "assumed"
	Eviction     string // the maxmemory-policy
	WaitReplicas int
	Replicas     int // the maximum over all primaries; a failover can lose writes if WaitReplicas is less
}

// serverState is the result of the latest inspections of a server.
type serverState struct {
	inspectedAt     time.Time
	identity        string // changes with each restart and promotion
	fsync, eviction string
	rejection       *apperr.Error // for writes; nil if the settings are acceptable
	replicas        replicaSet
}

// serverStates holds a serverState for each address from getStateKey.
type serverStates struct {
	sync.Mutex
	byAddress map[string]serverState
	primaries []string // as of the latest inspection
}

func (s *serverStates) get(address string) serverState {
	s.Lock()
	defer s.Unlock()
	return s.byAddress[address]
}

func (s *serverStates) update(address string, modify func(*serverState)) {
	s.Lock()
	defer s.Unlock()
	state := s.byAddress[address]
	modify(&state)
	s.byAddress[address] = state
}

func (s *serverStates) listPrimaries() (states []serverState) {
	s.Lock()
	defer s.Unlock()
	for _, address := range s.primaries {
		if state := s.byAddress[address]; state.fsync != "" {
			states = append(states, state)
		}
	}
	return states
}

func (c *Conn) getStateKey(client *redis.Client) string {
	if c.cluster == nil {
		return singleAddress
	}
	return client.Options().Addr
}

// Durability returns the settings as of the latest inspection.
func (c *Conn) Durability() Durability {
	fsyncByDurability := []string{"always", fsyncAssumed, fsyncUnchecked, "everysec", "no", "off"}
	weakest := Durability{Mode: c.config.Mode, Fsync: "always"}
	for _, state := range c.servers.listPrimaries() {
		if slices.Index(fsyncByDurability, state.fsync) > slices.Index(fsyncByDurability, weakest.Fsync) {
			weakest.Fsync = state.fsync
		}
		if !evictsAnyKey(weakest.Eviction) {
			weakest.Eviction = state.eviction
		}
		weakest.Replicas = max(weakest.Replicas, state.replicas.count)
		weakest.WaitReplicas = max(weakest.WaitReplicas, c.selectReplicas(state.replicas).count)
	}
	return weakest
}

// CheckDurable returns the error with which writes to some primary are rejected, or nil.
func (c *Conn) CheckDurable() *apperr.Error {
	for _, state := range c.servers.listPrimaries() {
		if state.rejection != nil {
			return state.rejection
		}
	}
	return nil
}

// inspectConnection runs before the first command on a new connection, which may lead to a new or restarted server.
func (c *Conn) inspectConnection(ctx context.Context, address string, connection *redis.Conn) error {
	startedAt := time.Now()
	settings, err := readSettings(ctx, connection.Pipeline())
	switch {
	case redis.IsPermissionError(err), settings.isSentinel(): // a sentinel's user may lack INFO; Open requires it of primaries
		return nil
	case err == nil:
		c.recordSettings(address, settings, startedAt)
	}
	return err
}

func (c *Conn) recordSettings(address string, settings serverSettings, inspectedAt time.Time) {
	fsync := c.getFsync(settings)
	rejection, isPrimary := c.checkDurability(settings, fsync), settings.info["role"] != "slave"
	c.servers.update(address, func(state *serverState) {
		if inspectedAt.Before(state.inspectedAt) {
			return
		}
		state.inspectedAt, state.fsync, state.eviction, state.rejection = inspectedAt, fsync, settings.getEvictionPolicy(), rejection
		if identity := settings.info["run_id"] + settings.info["master_replid"]; identity != state.identity {
			state.identity = identity
			c.serverChangeCount.Add(1)
		}
		if !isPrimary && c.cluster != nil {
			state.replicas = replicaSet{} // inspected again if the member is promoted
		}
	})
}

// inspectPrimary records the server's settings and replicas.
func (c *Conn) inspectPrimary(ctx context.Context, client *redis.Client) (serverSettings, error) {
	address, startedAt := c.getStateKey(client), time.Now()
	settings, err := readSettings(ctx, client.Pipeline())
	if err != nil {
		return settings, err
	}
	c.recordSettings(address, settings, startedAt)
	if settings.info["role"] != "slave" {
		view := c.readFailoverView(ctx, client, settings.info)
		c.servers.update(address, func(state *serverState) { state.replicas = state.replicas.advance(settings.info, view, time.Now()) })
	}
	return settings, nil
}

// inspectPrimaries returns the settings of the primaries that responded.
func (c *Conn) inspectPrimaries(ctx context.Context) ([]serverSettings, error) {
	var (
		mu        sync.Mutex
		all       []serverSettings
		addresses []string
	)
	err := c.forEachPrimary(ctx, func(ctx context.Context, client *redis.Client) error {
		settings, err := c.inspectPrimary(ctx, client)
		mu.Lock()
		defer mu.Unlock()
		if addresses = append(addresses, c.getStateKey(client)); err == nil {
			all = append(all, settings)
		}
		return err
	})
	if len(addresses) > 0 {
		slices.Sort(addresses)
		c.servers.Lock()
		defer c.servers.Unlock()
		c.servers.primaries = addresses
	}
	return all, err
}

// validatePrimaries is the first inspection. Its errors name the fields of Config.
func (c *Conn) validatePrimaries(ctx context.Context) error {
	all, err := c.inspectPrimaries(ctx)
	switch {
	case redis.IsPermissionError(err):
		return fmt.Errorf("the Redis user must be allowed INFO, which the memory budget depends on (+info): %w", err)
	case err != nil && strings.HasPrefix(c.config.URL, "rediss:"):
		return fmt.Errorf("cannot use Redis (check Config.URL and Config.Mode; a private CA needs Config.TLS.CAFile, "+
			"and a server with tls-auth-clients needs Config.TLS.CertFile and Config.TLS.KeyFile): %w", err)
	case err != nil:
		return fmt.Errorf("cannot use Redis (check Config.URL and Config.Mode): %w", err)
	}
	for _, settings := range all {
		if err := c.validateServer(settings); err != nil {
			return err
		}
	}
	return nil
}

// monitorPrimaries inspects the primaries until ctx is done, and logs each change that affects writes.
func (c *Conn) monitorPrimaries(ctx context.Context) {
	logger, lastDetail, lastWaitCount := c.config.Logger, "", c.Durability().WaitReplicas
	for tick.Sleep(ctx, tick.ComputeDelay(inspectionInterval)) {
		inspectionCtx, cancel := context.WithTimeout(ctx, ioTimeout)
		_, _ = c.inspectPrimaries(inspectionCtx) // calls report outages
		cancel()

		if rejection := c.CheckDurable(); rejection == nil && lastDetail != "" {
			lastDetail = ""
			logger.Info().Msg("Redis is durable again; writes are accepted")
		} else if rejection != nil && rejection.Detail != lastDetail {
			lastDetail = rejection.Detail
			logger.Error().Err(rejection).Msg("Redis is not durable; writes are rejected")
		}
		if count := c.Durability().WaitReplicas; count != lastWaitCount {
			logger.Warn().Int("wait_replicas", count).Int("previous", lastWaitCount).Msg("the number of replicas that could be promoted has changed")
			lastWaitCount = count
		}
	}
}
