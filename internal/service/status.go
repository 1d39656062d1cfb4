package service

import (
	"cmp"
	"context"
	"time"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/version"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store"
)

// Status summarizes the whole deployment.
type Status struct {
	Version           string           `json:"version"`
	Tenants           int              `json:"tenants"`
	Pending           int              `json:"pending"`
	InFlight          int              `json:"in_flight"`
	Dead              int              `json:"dead"`
	SubscriptionsDown int              `json:"subscriptions_down"`
	OldestDueAge      webhook.Duration `json:"oldest_due_age"`
	HistorySince      time.Time        `json:"history_since,omitzero"`
	EarlyTrim         store.EarlyTrim  `json:"early_trim,omitzero"`
	Memory            []Memory         `json:"memory"`
	Pressure          store.Pressure   `json:"pressure"`
	Durability        Durability       `json:"durability"`
	Disk              *DiskSpace       `json:"disk,omitzero"`
	Archive           *ArchiveStatus   `json:"archive,omitzero"`
	Problems          []Problem        `json:"problems,omitempty"`
	Troubled          []Subscription   `json:"troubled"`
	TroubledCount     int              `json:"troubled_count"`
	MissingShards     []MissingShard   `json:"missing_shards,omitempty"`

	Sources         []webhook.SourceStatus `json:"sources,omitempty"`
	InvalidMessages int                    `json:"invalid_messages"`
}

// MissingShard is a cluster primary that could not be read. The other fields of Status exclude it.
type MissingShard struct {
	Address string `json:"address"`
	Cause   string `json:"cause"`
}

// Memory is the memory usage and budget of one Redis primary, in bytes.
type Memory struct {
	Used   int64 `json:"used"`
	Budget int64 `json:"budget"`
}

// DiskSpace is the free space on the private Redis' disk, and the free space that publishing requires, in bytes.
type DiskSpace struct {
	Free     int64 `json:"free"`
	Required int64 `json:"required"`
}

// ArchiveStatus is the archive's size and disk budget in bytes, and why it cannot be used, if so.
type ArchiveStatus struct {
	Used   int64  `json:"used"`
	Budget int64  `json:"budget,omitzero"`
	Error  string `json:"error,omitempty"`
}

// Problem is an error, other than memory pressure, with which this node currently rejects publishes.
type Problem struct {
	Code   string `json:"code"`
	Detail string `json:"detail"`
}

// Durability describes the persistence and replication settings of Redis.
type Durability struct {
	Mode         string `json:"mode"`
	Fsync        string `json:"fsync"`
	Eviction     string `json:"eviction"`
	WaitReplicas int    `json:"wait_replicas"`
	Replicas     int    `json:"replicas"`
}

// GetStatus returns the backlog, the unhealthy subscriptions, memory usage and durability settings.
// An unreadable cluster shard is an error unless partial is true.
func (s *Service) GetStatus(ctx context.Context, principal auth.Principal, partial bool) (Status, error) {
	if err := principal.Authorize(auth.ViewAllTenants, ""); err != nil {
		return Status{}, err
	}
	getOverview := s.store.GetOverview
	if partial {
		getOverview = s.store.GetPartialOverview
	}
	overview, err := getOverview(ctx)
	if err != nil {
		return Status{}, err
	}
	status := Status{
		Version: version.String(), Tenants: overview.Tenants,
		Pending: overview.Pending, InFlight: overview.InFlight, Dead: overview.Dead,
		SubscriptionsDown: overview.SubscriptionsDown, OldestDueAge: webhook.Duration(overview.OldestDueAge),
		HistorySince: overview.HistorySince, EarlyTrim: overview.EarlyTrim, Pressure: overview.Pressure, Durability: Durability(overview.Durability),
		Disk: (*DiskSpace)(overview.Disk), Archive: (*ArchiveStatus)(overview.Archive),
	}
	for _, problem := range overview.Problems {
		status.Problems = append(status.Problems, Problem{Code: problem.Code, Detail: problem.Detail})
	}
	for _, memory := range overview.Memory {
		status.Memory = append(status.Memory, Memory(memory))
	}
	for _, shard := range overview.Missing {
		status.MissingShards = append(status.MissingShards, MissingShard(shard))
	}
	status.Troubled, status.TroubledCount = s.toVisibleViews(principal, overview.Troubled), overview.TroubledCount
	// These are in the registry, which can be on one of the missing shards.
	if err := s.addSourceStatus(ctx, &status); err != nil && len(status.MissingShards) == 0 {
		return Status{}, err
	}
	return status, nil
}

// GetStats returns counts and latency over time, oldest first: of one subscription, of a tenant if
// subscriptionID is empty, or of all tenants if tenant is empty too.
func (s *Service) GetStats(ctx context.Context, principal auth.Principal, tenant, subscriptionID string, resolution webhook.Resolution) ([]webhook.Bucket, error) {
	action := auth.ViewTenant
	if tenant == "" && subscriptionID == "" {
		action = auth.ViewAllTenants
	}
	if err := cmp.Or(
		principal.Authorize(action, tenant),
		checkIfSet(webhook.CheckName, "subscription_id", subscriptionID),
		checkChoice("resolution", resolution, webhook.ByMinute, webhook.ByHour),
	); err != nil {
		return nil, err
	}
	return s.store.GetStats(ctx, tenant, subscriptionID, cmp.Or(resolution, webhook.ByMinute))
}

// GetActivity returns the last 24 hours of statistics for each of subscriptionIDs.
func (s *Service) GetActivity(ctx context.Context, principal auth.Principal, tenant string, subscriptionIDs []string) (map[string][]webhook.Bucket, error) {
	if err := principal.Authorize(auth.ViewTenant, tenant); err != nil {
		return nil, err
	}
	return s.store.GetActivity(ctx, tenant, subscriptionIDs)
}
