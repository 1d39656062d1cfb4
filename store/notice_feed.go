package store

import (
	"context"
	"time"

	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/record"
)

// Notice is an event of the system tenant, with its position in that tenant's feed.
type Notice struct {
	webhook.Event
	Seq    int64
	Cursor string // a read after this cursor starts with the notice
}

// ReadNotices is ReadFeed for the system tenant.
func (s *Store) ReadNotices(ctx context.Context, after string, limit int, wait time.Duration) (webhook.Page[Notice], error) {
	events, err := s.ReadFeed(ctx, webhook.SystemTenant, after, limit, wait)
	if err != nil {
		return webhook.Page[Notice]{}, err
	}
	end, err := decodeCursor(events.Next, record.TenantUIDSize+record.SeqSize)
	if err != nil {
		return webhook.Page[Notice]{}, err
	}
	tenantUID := end.Raw(record.TenantUIDSize)
	seq := end.Uint(record.SeqSize) - int64(len(events.Items)) // the feed has no gaps
	page := webhook.Page[Notice]{Next: events.Next}
	for _, event := range events.Items {
		cursor := encodeCursor(record.Encoder(tenantUID).Uint(record.SeqSize, seq))
		seq++
		page.Items = append(page.Items, Notice{event, seq, cursor})
	}
	return page, nil
}
