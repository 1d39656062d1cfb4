package api

import (
	"context"
	"slices"

	"github.com/recapito/recapito/internal/webhook"
)

func (a *api) listEvents(c *requestContext) error {
	return c.respondOK(newListResponse(a.Service.ListEvents(c.ctx, c.principal, c.tenant, c.query.toEventFilter(), c.query.paging)))
}

func (a *api) getEvent(c *requestContext) error {
	event, deliveries, err := a.Service.GetEvent(c.ctx, c.principal, c.tenant, c.getPathValue("id"))
	if err != nil {
		return err
	}
	return c.respondRawJSON(encodeWithRawField(struct {
		*webhook.Event
		Deliveries []webhook.Delivery `json:"deliveries"`
	}{event, deliveries}, "data", event.Data))
}

func (a *api) readFeed(c *requestContext) error {
	page, err := a.pollFeed(c)
	if err != nil {
		return err
	}
	// The data is written without copying it, because thousands of long polls can share one page.
	parts := [][]byte{[]byte(`{"next_cursor":"` + page.Next + `","items":[`)}
	for i := range page.Items {
		event := &page.Items[i]
		fields, err := encodeJSON(event)
		if err != nil {
			return err
		}
		if i > 0 {
			parts = append(parts, []byte(","))
		}
		parts = append(parts, splitAroundRawField(fields, "data", event.Data)...)
	}
	c.writeNoStoreParts(append(parts, []byte("]}\n")))
	return nil
}

// pollFeed long-polls the feed, and returns early when the node drains. The page still has a cursor, which is valid on any node.
func (a *api) pollFeed(c *requestContext) (webhook.Page[webhook.Event], error) {
	ctx, stop := context.WithCancel(c.ctx)
	defer stop()
	go func() {
		select {
		case <-a.Draining:
			stop()
		case <-ctx.Done():
		}
	}()
	page, err := a.Service.ReadFeed(ctx, c.principal, c.tenant, c.query.paging, c.query.wait)
	if drained := ctx.Err() != nil && c.ctx.Err() == nil; err != nil && drained {
		return a.Service.ReadFeed(c.ctx, c.principal, c.tenant, c.query.paging, 0)
	}
	return page, err
}

func encodeEvent(event *webhook.Event) ([]byte, error) {
	return encodeWithRawField(event, "data", event.Data)
}

// encodeWithRawField encodes object, which must have at least one field, and appends the field name with the value raw, unless raw is empty.
// The JSON encoder would re-escape raw's strings and strip its whitespace, but event data must be returned byte for byte.
func encodeWithRawField(object any, name string, raw []byte) ([]byte, error) {
	text, err := encodeJSON(object)
	if err != nil {
		return nil, err
	}
	return slices.Concat(splitAroundRawField(text, name, raw)...), nil
}

// splitAroundRawField returns the parts that encodeWithRawField concatenates.
func splitAroundRawField(object []byte, name string, raw []byte) [][]byte {
	if len(raw) == 0 {
		return [][]byte{object}
	}
	return [][]byte{object[:len(object)-1], []byte(`,"` + name + `":`), raw, []byte("}")}
}
