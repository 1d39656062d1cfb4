package store

import (
	"context"

	"github.com/recapito/recapito/store/internal/record"
	"github.com/recapito/recapito/store/internal/script"
)

// EraseEvent removes an event's data, tags and ordering key and the responses to it, and cancels its open deliveries.
func (s *Store) EraseEvent(ctx context.Context, tenant, id string) error {
	p := s.findPartition(tenant)
	defer p.wakeWorker() // the next delivery with the same ordering key may now be due
	return s.runOnEventsByID(ctx, tenant, []string{id}, func(fields string) error {
		_, err := s.run(ctx, p, script.EraseEvent, newToken(), tenant, record.EncodeID(id), encodeTenantHash(tenant), fields)
		return err
	})
}
