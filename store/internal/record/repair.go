package record

import "github.com/recapito/recapito/internal/webhook"

// UpdateDeliveries calls update with each delivery and its target's index, and stores the result.
func (a *ArchivedEvent) UpdateDeliveries(update func(index int, d *Delivery)) {
	for i, encoded := range a.Deliveries {
		d := DecodeDelivery(encoded)
		update(i, &d)
		a.Deliveries[i] = string(d.Encode())
	}
}

// Erase changes the records as erase_event.lua does. The caller drops the payload.
func (a *ArchivedEvent) Erase() {
	var stored storedEvent
	c := newDecodingCodec(a.Event)
	stored.fields(&c)
	var metadata eventMetadata
	c = newDecodingCodec(stored.metadata)
	metadata.fields(&c)
	suffix := c.decoder.Rest()

	if metadata.options != "" {
		var options eventOptions
		c = newDecodingCodec(metadata.options)
		options.fields(&c)
		options.orderingKey, options.tags = "", ""
		metadata.options = encodeFields(options.fields)
	}
	stored.erased, stored.metadata = true, encodeFields(metadata.fields)+suffix
	a.Event = encodeFields(stored.fields)

	a.UpdateDeliveries(func(_ int, d *Delivery) {
		if history := Decoder(d.History); history.More() {
			d.History = d.History[:historyLengthSize+history.Uint(historyLengthSize)]
		}
		d.Cancel()
	})
}

func encodeFields(fields func(*codec)) string {
	c := newEncodingCodec(128)
	fields(&c)
	return string(c.encoder)
}

// Renumber changes the sequence number in the event's id entry and ordering entries.
func (a *ArchivedEvent) Renumber(seq int64) {
	encoded := string(Encoder(nil).Uint(SeqSize, seq))
	if a.IDEntry != "" {
		a.IDEntry = encoded + a.IDEntry[SeqSize:]
	}
	a.UpdateDeliveries(func(_ int, d *Delivery) {
		if d.OrderingEntry != "" {
			d.OrderingEntry = d.OrderingEntry[:len(d.OrderingEntry)-SeqSize] + encoded
		}
	})
}

// Cancel ends the delivery if it is open.
func (d *Delivery) Cancel() {
	if d.OrderingEntry = ""; d.Status.IsOpen() {
		d.Status, d.DeadReason, d.SplitLevel = webhook.Cancelled, "", 0
	}
}

// LeaveOrderingQueue moves a pending delivery from its key's ordering queue to the same index of the backlog,
// where it can wait in the archive.
func (d *Delivery) LeaveOrderingQueue() {
	if d.Status == webhook.Pending {
		d.OrderingEntry = "\x00\x00" + d.OrderingEntry[len(d.OrderingEntry)-SeqSize-TimeSize-SeqSize:]
	} else {
		d.OrderingEntry = ""
	}
}
