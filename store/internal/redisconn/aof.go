package redisconn

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/tick"
)

const (
	rewritePollInterval = 100 * time.Millisecond
	// replicaCatchUpTimeout bounds the wait for a replica to apply a deletion.
	replicaCatchUpTimeout = 10 * time.Second
)

var (
	// ErrRewriteInProgress means that the primary is already rewriting its AOF, possibly with data that was deleted since.
	ErrRewriteInProgress = errors.New("a rewrite of the append-only file is in progress")
	// ErrRewriteDenied means that BGREWRITEAOF is disabled, or that the user lacks permission.
	ErrRewriteDenied = errors.New("BGREWRITEAOF is denied")
)

// RewriteAOF rewrites the append-only files of the primary and its replicas, and waits for the results. The new files
// hold no data that was deleted before the call. A failure on a replica is only logged: its address may be unreachable
// from this machine, and each retry would rewrite the primary's file again.
func (p Primary) RewriteAOF(ctx context.Context) error {
	if p.conn.disk != nil {
		if err := p.conn.disk.CheckRewrite(); err != nil {
			return err
		}
	}
	before, err := p.ReadInfo(ctx)
	if err != nil {
		return err
	}
	if err := startRewrite(ctx, p.client, before); err != nil {
		return p.classifyRewriteError(ctx, err)
	}
	var replicas sync.WaitGroup
	for _, link := range listReplicaLinks(before) {
		replicas.Go(func() {
			if err := p.rewriteReplica(ctx, link.address, before); err != nil && ctx.Err() == nil {
				p.conn.config.Logger.Warn().Err(err).Str("replica", link.address).
					Msg("erased data remains in a replica's append-only file; run BGREWRITEAOF on that replica")
			}
		})
	}
	err = finishRewrite(ctx, p.client, before)
	replicas.Wait()
	if err == nil {
		return ctx.Err()
	}
	return p.classifyRewriteError(ctx, err)
}

var errRewriteFailed = errors.New("the rewrite of the append-only file did not finish; check that the disk has space for a second copy of the data")

func (p Primary) classifyRewriteError(ctx context.Context, err error) error {
	switch {
	case errors.Is(err, ErrRewriteInProgress), errors.Is(err, errRewriteFailed):
		return err
	case redis.IsPermissionError(err), redis.HasErrorPrefix(err, "unknown command"):
		return fmt.Errorf("%w: %w", ErrRewriteDenied, err)
	case isErrorReply(err):
		return fmt.Errorf("rewrite the append-only file: %w", err)
	}
	return p.conn.reportOutage(ctx, err)
}

func (p Primary) rewriteReplica(ctx context.Context, address string, primary Info) error {
	o := p.client.Options()
	client := redis.NewClient(newAuxiliaryOptions(address, o.Username, o.Password, o.TLSConfig))
	defer client.Close()
	deadline := time.Now().Add(replicaCatchUpTimeout)
	for {
		info, err := readInfo(ctx, client)
		if err != nil {
			return err
		}
		// The replication id also proves that the address does not lead to an unrelated server, as it may behind NAT.
		if info["master_replid"] == primary["master_replid"] && info.Int("master_repl_offset") >= primary.Int("master_repl_offset") {
			if err := startRewrite(ctx, client, info); err == nil {
				return finishRewrite(ctx, client, info)
			} else if !errors.Is(err, ErrRewriteInProgress) {
				return err
			}
		} else if time.Now().After(deadline) {
			return fmt.Errorf("the replica did not reach the primary's offset within %v", replicaCatchUpTimeout)
		}
		tick.Sleep(ctx, rewritePollInterval) // if ctx is done, the next readInfo fails
	}
}

func isRewriting(info Info) bool {
	return info.Int("aof_rewrite_in_progress")+info.Int("aof_rewrite_scheduled") > 0
}

// startRewrite skips a server without an AOF, where BGREWRITEAOF would create one.
func startRewrite(ctx context.Context, client *redis.Client, info Info) error {
	if info["aof_enabled"] == "0" {
		return nil
	}
	if isRewriting(info) {
		return ErrRewriteInProgress
	}
	err := client.BgRewriteAOF(ctx).Err()
	if isErrorReply(err) && strings.Contains(err.Error(), "already in progress") {
		return ErrRewriteInProgress
	}
	return err
}

// finishRewrite waits for the rewrite that startRewrite started on the server whose INFO was before.
func finishRewrite(ctx context.Context, client *redis.Client, before Info) error {
	for before["aof_enabled"] != "0" {
		switch info, err := readInfo(ctx, client); {
		case err != nil:
			return err
		case isRewriting(info):
			tick.Sleep(ctx, rewritePollInterval) // if ctx is done, the next readInfo fails
		case info["aof_last_bgrewrite_status"] == "err" || info["run_id"] != before["run_id"]:
			return errRewriteFailed
		default:
			return nil
		}
	}
	return nil
}
