package redisconn

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/store/internal/script"
)

// Disk is the file system of a server on this machine.
type Disk interface {
	// CheckWrite returns an error if there is no space for a write of about byteCount bytes.
	CheckWrite(byteCount int64, addsData bool) *apperr.Error
	// CheckRewrite returns an error if there is no space to rewrite the append-only file.
	CheckRewrite() error
	// GetFreeBytes returns the free space, and the free space below which new data is rejected.
	GetFreeBytes() (free, required int64)
}

// SetDisk makes writes depend on the disk's free space. It must not be called concurrently with a call.
func (c *Conn) SetDisk(disk Disk) { c.disk = disk }

// requiresDurability reports whether the API acknowledges the script's writes.
func requiresDurability(s *script.Script) bool {
	return s.WaitsForReplicas && s != script.ReadReplicatedEvents
}

// admitCalls sets Err on the calls that must not run. It returns the others, and the replicas that they must wait for.
func (c *Conn) admitCalls(ctx context.Context, client *redis.Client, calls []*Call) (admitted []*Call, replicas replicaSet) {
	var (
		state         serverState
		inspectionErr error
	)
	if slices.ContainsFunc(calls, func(call *Call) bool { return call.Script.WaitsForReplicas }) {
		key := c.getStateKey(client)
		if state = c.servers.get(key); !state.replicas.isKnown { // a cluster member that was promoted since the last inspection
			_, inspectionErr = c.inspectPrimary(ctx, client)
			state = c.servers.get(key)
		}
		replicas = c.selectReplicas(state.replicas)
	}
	for _, call := range calls {
		if call.Err = inspectionErr; call.Err == nil {
			call.Err = c.checkCall(call, state)
		}
		if call.Err == nil {
			admitted = append(admitted, call)
		}
	}
	return admitted, replicas
}

func (c *Conn) checkCall(call *Call, state serverState) error {
	if state.rejection != nil && requiresDurability(call.Script) {
		return newWriteRejection(state.rejection)
	}
	if c.disk == nil || call.Script.IsReadOnly {
		return nil
	}
	byteCount := 0
	for _, arg := range call.Args {
		switch value := arg.(type) {
		case string:
			byteCount += len(value)
		case []byte:
			byteCount += len(value)
		}
	}
	if reason := c.disk.CheckWrite(int64(byteCount), call.Script.AddsData); reason != nil {
		return newWriteRejection(reason)
	}
	return nil
}
