openapi: 3.1.0
info:
  title: Recapito
  version: "1"
  summary: Durable delivery of signed webhooks.
  description: |
    Register your customers' endpoints as subscriptions and publish events. Recapito signs each request,
    retries failures, and moves undeliverable events to the dead-letter queue (DLQ).

    - Send `Authorization: Bearer KEY`. Each operation lists the roles that may call it in `x-roles`.
      A key that is bound to a tenant gets 404 on other tenants' paths.
    - Bodies are JSON in UTF-8, regardless of Content-Type. An unknown field or query parameter is an error.
    - Errors are RFC 9457 problem documents with a stable `code`.
    - Lists use cursor pagination, newest first. Follow `next_cursor` until it is null: a filtered page may be short or empty and still have one.
    - Times are RFC 3339. Durations are strings such as `500ms`, `5s`, `24h` or `7d`.
servers:
  - url: /
    description: The server that serves this document.
security:
  - apiKey: []
tags:
  - {name: Events, description: "Publish events, query them, and consume them as a feed."}
  - {name: Subscriptions, description: "An endpoint, its event filters, and its signing and delivery settings."}
  - {name: Deliveries, description: "One event for one subscription, with its attempts."}
  - {name: Dead letters, description: Deliveries that failed permanently. They are retained until they are redriven or discarded.}
  - {name: Invalid messages, description: Outbox rows and broker messages that a source could not publish. They are retained until they are retried or discarded.}
  - {name: Tenants, description: A tenant is one customer of the publisher. It is created on first use.}
  - {name: Event types, description: An optional catalog. A type that has a JSON Schema is validated at publish.}
  - {name: Access, description: API keys and the customer portal.}
  - {name: Audit log, description: "Who changed what, and from where. Entries cannot be erased."}
  - {name: Operations, description: "Health, status and metrics."}

paths:
  /v1/tenants/{tenant}/events:
    parameters:
      - $ref: "#/components/parameters/tenant"
    post:
      operationId: publishEvent
      tags: [Events]
      summary: Publish an event
      description: >-
        202 means that the event and all its deliveries are on disk. An event that matches no subscription is also stored. To
        retry safely, choose an `id` or send an `Idempotency-Key`: a repeat with the same type and data bytes returns 200 with the
        original receipt and creates no deliveries, and a repeat with different ones returns 409.
      x-roles: [admin, publish]
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewEvent"}
            example: {type: order.paid, data: {order: 42, total: 129.5}, tags: ["order:42"]}
      responses:
        "202":
          description: The event is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        "200":
          description: The event is a duplicate of a stored event.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    get:
      operationId: listEvents
      tags: [Events]
      summary: List events
      description: >-
        Retained events without their data, newest first. `since` and `until` filter on `accepted_at`. A request does a bounded
        amount of work, so a filtered page can be short or empty: continue until `next_cursor` is null.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/text"
        - $ref: "#/components/parameters/eventIdFilter"
        - $ref: "#/components/parameters/typePattern"
        - $ref: "#/components/parameters/tag"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of events.
          content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/events:
    get:
      operationId: listAllEvents
      tags: [Events]
      summary: Find events in all tenants
      description: >-
        Requires a key with no tenant, and `id` or `tag`. Events are grouped by tenant, newest first. A page can be short or
        empty: continue until `next_cursor` is null.
      x-roles: [admin, read]
      parameters:
        - $ref: "#/components/parameters/eventIdFilter"
        - {name: tag, in: query, description: Only events with this tag., schema: {type: string}, example: "order:42"}
        - $ref: "#/components/parameters/typePattern"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of events.
          content: {application/json: {schema: {$ref: "#/components/schemas/EventList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/events/erase:
    parameters:
      - $ref: "#/components/parameters/tenant"
    post:
      operationId: eraseEvents
      tags: [Events]
      summary: Erase events by tag or text
      description: >-
        Erases the data, tags, ordering keys and responses of all events that match, and cancels their open deliveries. One
        request does a bounded amount of work: repeat it with `cursor` until `next_cursor` is null.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EventSelection"}
            example: {q: jane@example.com, dry_run: true}
      responses:
        "200":
          description: The number of events that this request erased.
          content: {application/json: {schema: {$ref: "#/components/schemas/BulkProgress"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/events/batch:
    parameters:
      - $ref: "#/components/parameters/tenant"
    post:
      operationId: publishBatch
      tags: [Events]
      summary: Publish a batch of events
      description: >-
        Up to 500 events and 16 MiB, stored in order. One invalid event fails the whole batch, and `field` names its
        index. A 409, 429 or 503 may leave a prefix of the batch stored; retrying the batch with the same ids is safe.
      x-roles: [admin, publish]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewBatch"}
            example: {events: [{id: paid-42, type: order.paid, data: {order: 42}}, {id: paid-43, type: order.paid, data: {order: 43}}]}
      responses:
        "202":
          description: All the events are stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReceiptList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/events/batch:
    post:
      operationId: publishAcrossTenants
      tags: [Events]
      summary: Publish a batch across tenants
      description: >-
        Up to 500 events and 16 MiB, each with its `tenant`. Each tenant's events are stored in order, and each event has its own
        result. An invalid or conflicting event fails alone. A 429 or 503 also fails the later events of that tenant; resend those
        items with the same ids. Requires a key with no tenant.
      x-roles: [admin, publish]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewTenantBatch"}
            example: {events: [{tenant: acme, id: paid-42, type: order.paid, data: {order: 42}}, {tenant: globex, id: paid-7, type: order.paid, data: {order: 7}}]}
      responses:
        "202":
          description: All the events are stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/PublishResultList"}}}
        "207":
          description: At least one event failed. The others are stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/PublishResultList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/broadcasts:
    post:
      operationId: createBroadcast
      tags: [Events]
      summary: Broadcast an event
      description: >-
        Publishes the event in every tenant that has a matching subscription. 202 means that the broadcast is on disk; the server
        runs it in steps, and resumes it after a crash. A repeat with the same `id` or idempotency key returns 200, or 409 if the type or data
        differs. At most 100 broadcasts run at once (429 `too_many_broadcasts`). Requires a key with no tenant.
      x-roles: [admin, publish]
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewEvent"}
            example: {id: maintenance-7, type: maintenance.scheduled, data: {minutes: 30}}
      responses:
        "202":
          description: The broadcast is stored.
          content: {application/json: {schema: {$ref: "#/components/schemas/Broadcast"}}}
        "200":
          description: The broadcast already exists.
          content: {application/json: {schema: {$ref: "#/components/schemas/Broadcast"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    get:
      operationId: listBroadcasts
      tags: [Events]
      summary: List broadcasts
      description: Last updated first, until 30 days after they finish. Requires a key with no tenant.
      x-roles: [admin, publish, read]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of broadcasts.
          content: {application/json: {schema: {$ref: "#/components/schemas/BroadcastList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/broadcasts/{id}:
    parameters:
      - $ref: "#/components/parameters/broadcastId"
    get:
      operationId: getBroadcast
      tags: [Events]
      summary: Read a broadcast's progress
      description: The counts are updated after each step. Requires a key with no tenant.
      x-roles: [admin, publish, read]
      responses:
        "200":
          description: The broadcast.
          content: {application/json: {schema: {$ref: "#/components/schemas/Broadcast"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/broadcasts/{id}/cancel:
    parameters:
      - $ref: "#/components/parameters/broadcastId"
    post:
      operationId: cancelBroadcast
      tags: [Events]
      summary: Cancel a broadcast
      description: >-
        Stops it after the current step. The events that it has published are still delivered. A finished broadcast is unchanged.
        Requires a key with no tenant.
      x-roles: [admin, publish]
      responses:
        "200":
          description: The broadcast.
          content: {application/json: {schema: {$ref: "#/components/schemas/Broadcast"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/events/{id}:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/eventId"
    get:
      operationId: getEvent
      tags: [Events]
      summary: Read an event
      description: The event with its deliveries, and its `data` byte for byte as it was published.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The event.
          content: {application/json: {schema: {$ref: "#/components/schemas/Event"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: eraseEvent
      tags: [Events]
      summary: Erase an event
      description: Erases its data, tags and ordering key and the endpoints' responses, and cancels its unsent deliveries. Its id is still deduplicated.
      x-roles: [admin]
      responses:
        "204": {description: The event is erased.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/feed:
    parameters:
      - $ref: "#/components/parameters/tenant"
    get:
      operationId: readFeed
      tags: [Events]
      summary: Read the event feed
      description: >-
        Events with their data, oldest first in the order stored, with no gaps. Save `next_cursor` and send it as `after`.
        Returns 410 if any event after the cursor is no longer retained.
      x-roles: [admin, read, subscriber]
      parameters:
        - {name: after, in: query, description: "A cursor, or `now` to start at the end. Without it the feed starts at the oldest position after which all events are retained.", schema: {type: string}}
        - {name: wait, in: query, description: "The long-poll timeout if there are no new events, up to 60s.", schema: {$ref: "#/components/schemas/Duration"}}
        - $ref: "#/components/parameters/limit"
      responses:
        "200":
          description: The next events, which may be none.
          content: {application/json: {schema: {$ref: "#/components/schemas/Feed"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions:
    parameters:
      - $ref: "#/components/parameters/tenant"
    post:
      operationId: createSubscription
      tags: [Subscriptions]
      summary: Create a subscription
      description: >-
        The response includes the secret; afterwards only `/secret` returns it. A duplicate `id` returns 409. A tenant has at most
        10,000 subscriptions, or its `limits.subscriptions` (422 `too_many_subscriptions`), and their filters share a size quota
        (422 `filters_too_large`). A subscriber cannot set
        `signatures`, `timeout`, `retry`, `max_in_flight` or `circuit_breaker`.
      x-roles: [admin, subscriber]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewSubscription"}
            example: {id: shop, url: "https://shop.example.com/webhooks", event_types: [order.*]}
      responses:
        "201":
          description: The subscription, with its secret.
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    get:
      operationId: listSubscriptions
      tags: [Subscriptions]
      summary: List subscriptions
      description: Newest first, with secret values masked.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of subscriptions.
          content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    get:
      operationId: getSubscription
      tags: [Subscriptions]
      summary: Read a subscription
      description: Its settings, with secret values masked, and its status and health.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The subscription.
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    put:
      operationId: putSubscription
      tags: [Subscriptions]
      summary: Create or replace a subscription
      description: >-
        For configuration as code. An omitted setting gets its default, as on creation; for a subscriber, an omitted admin-only
        setting is kept. A replacement keeps the secret, the status and the queue, and an identical one changes nothing.
        `secret` is used on creation, and must afterwards be omitted or equal the current one. Masked values, read-only fields
        and `ordered` are treated as in an update.
      x-roles: [admin, subscriber]
      parameters:
        - name: If-Match
          in: header
          description: An `ETag` of the subscription. If it has been edited since, or does not exist, the response is 412 with the code `etag_mismatch`.
          schema: {type: string}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewSubscription"}
            example: {url: "https://shop.example.com/webhooks", event_types: [order.*], description: The shop}
      responses:
        "200":
          description: The subscription existed, and has the settings.
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        "201":
          description: The new subscription, with its secret.
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    patch:
      operationId: updateSubscription
      tags: [Subscriptions]
      summary: Update a subscription
      description: >-
        A JSON Merge Patch: an omitted field keeps its value, `null` restores the default, and objects merge. A masked
        value that is sent back keeps the stored one. A subscriber that changes `url` or `oauth2.token_url` must re-enter,
        or remove, the masked values that would be sent to the new URL; otherwise the response is 422 with the code
        `masked_value_moved`. Changing `ordered` with a backlog returns 409. A filter that exceeds the tenant's filter size
        quota returns 422 with the code `filters_too_large`.
      x-roles: [admin, subscriber]
      parameters:
        - name: If-Match
          in: header
          description: An `ETag` of the subscription. If it has been edited since, the response is 412 with the code `etag_mismatch`.
          schema: {type: string}
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SubscriptionPatch"}
            example: {filter: "data.total > 100", headers: {X-Old: null}}
          application/merge-patch+json:
            schema: {$ref: "#/components/schemas/SubscriptionPatch"}
      responses:
        "200":
          description: The updated subscription.
          headers: {ETag: {$ref: "#/components/headers/ETag"}}
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: deleteSubscription
      tags: [Subscriptions]
      summary: Delete a subscription
      description: Cancels its pending deliveries and its dead letters.
      x-roles: [admin, subscriber]
      responses:
        "204": {description: The subscription is deleted.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/secret:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    get:
      operationId: getSecret
      tags: [Subscriptions]
      summary: Read the signing secret
      description: The current secret and, during a rotation, the end of the overlap.
      x-roles: [admin, subscriber]
      responses:
        "200":
          description: The secret.
          content: {application/json: {schema: {$ref: "#/components/schemas/Secret"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/secret/rotate:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    post:
      operationId: rotateSecret
      tags: [Subscriptions]
      summary: Rotate the signing secret
      description: >-
        The receiver may switch to the new secret at any time during the overlap. An overlap of `0s` switches immediately,
        for a leaked secret; any other rotation during an overlap returns 409.
      x-roles: [admin, subscriber]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Rotation"}
            example: {overlap: 24h}
      responses:
        "200":
          description: The new secret.
          content: {application/json: {schema: {$ref: "#/components/schemas/Secret"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/secret/previous:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    delete:
      operationId: endOverlap
      tags: [Subscriptions]
      summary: End a rotation's overlap
      description: Later requests are signed only with the current secret.
      x-roles: [admin, subscriber]
      responses:
        "204": {description: The previous secret is deleted.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/pause:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    post:
      operationId: pauseSubscription
      tags: [Subscriptions]
      summary: Pause a subscription
      description: Its deliveries are queued until it is resumed.
      x-roles: [admin, subscriber]
      responses:
        "200":
          description: The subscription.
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/resume:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    post:
      operationId: resumeSubscription
      tags: [Subscriptions]
      summary: Resume a subscription
      description: Also re-enables a disabled subscription. Its dead letters are retained until they are redriven.
      x-roles: [admin, subscriber]
      responses:
        "200":
          description: The subscription.
          content: {application/json: {schema: {$ref: "#/components/schemas/Subscription"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/test:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    post:
      operationId: testSubscription
      tags: [Subscriptions]
      summary: Send a test request
      description: Sends one signed request now, stores nothing and does not retry. If the endpoint fails, the attempt has an `error`.
      x-roles: [admin, subscriber]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TestEvent"}
            example: {type: order.paid, data: {order: 42}}
      responses:
        "200":
          description: The attempt, whether it succeeded or not.
          content: {application/json: {schema: {$ref: "#/components/schemas/Attempt"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/preview:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    post:
      operationId: previewSubscription
      tags: [Subscriptions]
      summary: Preview a request
      description: >-
        Returns the request of a first attempt for a stored event or a sample, and sends and stores nothing. Signatures are real;
        custom header values and credentials are masked. A transformation that fails returns 422 with the code `transform_failed`.
      x-roles: [admin, subscriber]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PreviewRequest"}
            example: {type: order.paid, data: {order: 42}, transform: {expression: '{"text": "Order %s was paid".format([data.order])}'}}
      responses:
        "200":
          description: The request.
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/replay:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    post:
      operationId: replayEvents
      tags: [Subscriptions]
      summary: Replay retained events
      description: >-
        Queues retained events that match the subscription, including those that predate it, unless a delivery is already pending.
        An event whose filter exceeds its cost budget is counted, and becomes a dead letter.
        One request does a bounded amount of work: repeat it with `cursor` until `next_cursor` is null.
      x-roles: [admin, subscriber]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/Replay"}
            example: {since: "2027-01-02T00:00:00Z"}
      responses:
        "200":
          description: The number of deliveries that this request queued.
          content: {application/json: {schema: {$ref: "#/components/schemas/ReplayProgress"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/send-now:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    post:
      operationId: sendRetriesNow
      tags: [Subscriptions]
      summary: Send all retries now
      description: >-
        Makes the subscription's pending deliveries that have failed before due now, and ends a `Retry-After` hold. It adds no
        request: a delivery in flight is counted but unchanged. Rate limits, ordering and a pause still apply.
        One request does a bounded amount of work: repeat it with `cursor` until `next_cursor` is null.
      x-roles: [admin, subscriber]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SendNow"}
            example: {dry_run: true}
      responses:
        "200":
          description: The number of deliveries that this request made due.
          content: {application/json: {schema: {$ref: "#/components/schemas/BulkProgress"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/subscription-defaults:
    get:
      operationId: getSubscriptionDefaults
      tags: [Subscriptions]
      summary: Read the subscription defaults
      description: The settings that new subscriptions start with, in every tenant.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The defaults, with header values masked.
          content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionDefaults"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    put:
      operationId: putSubscriptionDefaults
      tags: [Subscriptions]
      summary: Replace the subscription defaults
      description: An omitted field is reset to its built-in default. Existing subscriptions keep their settings. Requires a key with no tenant.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/SubscriptionDefaults"}
            example: {header_names: {signature: Acme-Signature}, content_type: application/json, timeout: 10s}
      responses:
        "200":
          description: The defaults, with header values masked.
          content: {application/json: {schema: {$ref: "#/components/schemas/SubscriptionDefaults"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/deliveries:
    parameters:
      - $ref: "#/components/parameters/tenant"
    get:
      operationId: listDeliveries
      tags: [Deliveries]
      summary: List deliveries
      description: Newest first, without their events and attempts. `since` and `until` filter on `created_at`.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/subscriptionFilter"
        - {name: status, in: query, description: "Only deliveries in this state.", schema: {$ref: "#/components/schemas/DeliveryStatus"}}
        - {name: event_id, in: query, description: "Only deliveries of this event.", schema: {type: string}}
        - {name: event_type, in: query, description: "Only for events of this type, or of a pattern such as `order.*`.", schema: {type: string}}
        - $ref: "#/components/parameters/text"
        - {name: status_code, in: query, description: "Only deliveries with an attempt that got this HTTP status.", schema: {type: integer, minimum: 100, maximum: 999}}
        - {name: has_failed_attempts, in: query, description: "Only deliveries with, or without, a failed attempt, whatever their status now.", schema: {type: boolean}}
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/tag"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of deliveries.
          content: {application/json: {schema: {$ref: "#/components/schemas/DeliveryList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/deliveries/{id}:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/deliveryId"
    get:
      operationId: getDelivery
      tags: [Deliveries]
      summary: Read a delivery
      description: The delivery with its event and its attempts.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The delivery.
          content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/deliveries/{id}/resend:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/deliveryId"
    post:
      operationId: resendDelivery
      tags: [Deliveries]
      summary: Resend a delivery
      description: Queues it with the same event id and body. A delivery that is already queued becomes due, and is not sent twice.
      x-roles: [admin, subscriber]
      responses:
        "202": {description: The delivery is queued.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/dead-letters:
    parameters:
      - $ref: "#/components/parameters/tenant"
    get:
      operationId: listDeadLetters
      tags: [Dead letters]
      summary: List dead letters
      description: Ordered by `dead_at`, newest first. `since` and `until` filter on `dead_at`.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/subscriptionFilter"
        - $ref: "#/components/parameters/eventTypeFilter"
        - $ref: "#/components/parameters/deadReason"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of dead letters.
          content: {application/json: {schema: {$ref: "#/components/schemas/DeliveryList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/dead-letters/redrive:
    parameters:
      - $ref: "#/components/parameters/tenant"
    post:
      operationId: redriveDeadLetters
      tags: [Dead letters]
      summary: Redrive dead letters in bulk
      description: >-
        Redrives all that match. One request does a bounded amount of work: repeat it with `cursor` until `next_cursor` is
        null. Each dead letter is redriven once, even if it fails again between requests. Dead letters of a disabled subscription are counted
        as `skipped`.
      x-roles: [admin, subscriber]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DeadLetterSelection"}
            example: {subscription_id: shop, dry_run: true}
      responses:
        "200":
          description: The number of dead letters that this request redrove.
          content: {application/json: {schema: {$ref: "#/components/schemas/BulkProgress"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/dead-letters/purge:
    parameters:
      - $ref: "#/components/parameters/tenant"
    post:
      operationId: purgeDeadLetters
      tags: [Dead letters]
      summary: Discard dead letters in bulk
      description: >-
        Discards all that match; `{}` matches every one. One request does a bounded amount of work: repeat it with `cursor`
        until `next_cursor` is null.
      x-roles: [admin, subscriber]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DeadLetterSelection"}
            example: {until: "2027-01-01T00:00:00Z"}
      responses:
        "200":
          description: The number of dead letters that this request discarded.
          content: {application/json: {schema: {$ref: "#/components/schemas/BulkProgress"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/dead-letters/{id}:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/deliveryId"
    get:
      operationId: getDeadLetter
      tags: [Dead letters]
      summary: Read a dead letter
      description: The delivery with its event and its attempts, or 404 if it is not dead.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The dead letter.
          content: {application/json: {schema: {$ref: "#/components/schemas/Delivery"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: discardDeadLetter
      tags: [Dead letters]
      summary: Discard a dead letter
      description: Removes it from the dead-letter queue without sending it.
      x-roles: [admin, subscriber]
      responses:
        "204": {description: The dead letter is discarded.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/dead-letters/{id}/redrive:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/deliveryId"
    post:
      operationId: redriveDeadLetter
      tags: [Dead letters]
      summary: Redrive a dead letter
      description: >-
        Resets its retry budget and keeps its event id and body; attempt numbers continue to increase. Returns 409 if
        its subscription is disabled.
      x-roles: [admin, subscriber]
      responses:
        "202": {description: The delivery is queued.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/dead-letters:
    get:
      operationId: listAllDeadLetters
      tags: [Dead letters]
      summary: List the dead letters of all tenants
      description: Ordered by `dead_at`, newest first. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - $ref: "#/components/parameters/subscriptionFilter"
        - $ref: "#/components/parameters/eventTypeFilter"
        - $ref: "#/components/parameters/deadReason"
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of dead letters.
          content: {application/json: {schema: {$ref: "#/components/schemas/DeliveryList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/dead-letters/redrive:
    post:
      operationId: redriveAllDeadLetters
      tags: [Dead letters]
      summary: Redrive dead letters of all tenants
      description: >-
        One request does a bounded amount of work: repeat it with `cursor` until `next_cursor` is null. Requires a key with no
        tenant.
      x-roles: [admin]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/DeadLetterSelection"}
            example: {since: "2027-01-02T18:00:00Z", dead_reason: attempts_exhausted}
      responses:
        "200":
          description: The number of dead letters that this request redrove.
          content: {application/json: {schema: {$ref: "#/components/schemas/BulkProgress"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/invalid-messages:
    get:
      operationId: listInvalidMessages
      tags: [Invalid messages]
      summary: List invalid messages
      description: Those of all sources, newest first, without their bodies. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of messages.
          content: {application/json: {schema: {$ref: "#/components/schemas/InvalidMessageList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/invalid-messages/{id}:
    parameters:
      - $ref: "#/components/parameters/messageId"
    get:
      operationId: getInvalidMessage
      tags: [Invalid messages]
      summary: Read an invalid message
      description: Includes its body. Requires a key with no tenant.
      x-roles: [admin, read]
      responses:
        "200":
          description: The message.
          content: {application/json: {schema: {$ref: "#/components/schemas/InvalidMessage"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: discardInvalidMessage
      tags: [Invalid messages]
      summary: Discard an invalid message
      description: Deletes it without publishing it. Requires a key with no tenant.
      x-roles: [admin]
      responses:
        "204": {description: The message is deleted.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/invalid-messages/{id}/retry:
    parameters:
      - $ref: "#/components/parameters/messageId"
    post:
      operationId: retryInvalidMessage
      tags: [Invalid messages]
      summary: Retry an invalid message
      description: Publishes it and removes it from the list. If it is still invalid, it stays in the list and the response is the error. Requires a key with no tenant.
      x-roles: [admin]
      responses:
        "200":
          description: The event is on disk.
          content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants:
    get:
      operationId: listTenants
      tags: [Tenants]
      summary: List tenants
      description: Each tenant includes its counts. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - {name: q, in: query, description: "Only tenants whose name or display name contains this text, ignoring case.", schema: {type: string, maxLength: 256}}
        - {name: has, in: query, description: "Only tenants that have dead letters.", schema: {type: string, enum: [dead_letters]}}
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of tenants.
          content: {application/json: {schema: {$ref: "#/components/schemas/TenantList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}:
    parameters:
      - $ref: "#/components/parameters/tenant"
    get:
      operationId: getTenant
      tags: [Tenants]
      summary: Read a tenant
      description: Its settings, its counts, and the start of its retained history.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The tenant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    put:
      operationId: putTenant
      tags: [Tenants]
      summary: Create a tenant or replace its settings
      description: >-
        An omitted setting is cleared, and read-only fields may be sent back. Changing `limits` requires a key with no tenant.
        The limits apply at once, across all nodes.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/TenantSettings"}
            example: {display_name: Acme Inc., metadata: {plan: pro}}
      responses:
        "200":
          description: The tenant existed, and has the settings.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        "201":
          description: The new tenant.
          content: {application/json: {schema: {$ref: "#/components/schemas/Tenant"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: deleteTenant
      tags: [Tenants]
      summary: Delete a tenant
      description: >-
        Removes its subscriptions, events and deliveries, and revokes its keys and portal links. A new tenant of that name
        inherits nothing but its usage, which is retained. If the tenant has limits, the key must not be bound to it.
      x-roles: [admin]
      responses:
        "204": {description: The tenant is deleted.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/stats:
    parameters:
      - $ref: "#/components/parameters/tenant"
    get:
      operationId: getTenantStats
      tags: [Tenants]
      summary: Read a tenant's statistics
      description: Counts and latency over time.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/subscriptionFilter"
        - $ref: "#/components/parameters/resolution"
      responses:
        "200":
          description: The statistics.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/usage:
    parameters:
      - $ref: "#/components/parameters/tenant"
    get:
      operationId: listTenantUsage
      tags: [Tenants]
      summary: List a tenant's usage
      description: Exact counts for today and the 400 days before, oldest first. An interval without usage is omitted.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/usageFrom"
        - $ref: "#/components/parameters/usageTo"
        - $ref: "#/components/parameters/usageInterval"
        - $ref: "#/components/parameters/usageFormat"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of usage, or all of it as CSV.
          content:
            application/json: {schema: {$ref: "#/components/schemas/UsageList"}}
            text/csv: {schema: {type: string}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/usage:
    get:
      operationId: listUsage
      tags: [Tenants]
      summary: List the usage of all tenants
      description: By tenant name and then by date, including deleted tenants. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - $ref: "#/components/parameters/usageFrom"
        - $ref: "#/components/parameters/usageTo"
        - $ref: "#/components/parameters/usageInterval"
        - $ref: "#/components/parameters/usageFormat"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of usage, or all of it as CSV.
          content:
            application/json: {schema: {$ref: "#/components/schemas/UsageList"}}
            text/csv: {schema: {type: string}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/event-types:
    get:
      operationId: listEventTypes
      tags: [Event types]
      summary: List event types
      description: The catalog, most recently updated first. All tenants share it.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of event types.
          content: {application/json: {schema: {$ref: "#/components/schemas/EventTypeList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/event-types/{type}:
    parameters:
      - $ref: "#/components/parameters/eventType"
    get:
      operationId: getEventType
      tags: [Event types]
      summary: Read an event type
      description: Its description, schema and example.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The event type.
          content: {application/json: {schema: {$ref: "#/components/schemas/EventType"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    put:
      operationId: putEventType
      tags: [Event types]
      summary: Create or replace an event type
      description: Creates or replaces the entry. Every node applies its schema within a second. Requires a key with no tenant.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/EventTypeDefinition"}
            example: {description: An order was paid., schema: {type: object, required: [order]}, example: {order: 42}}
      responses:
        "200":
          description: The event type.
          content: {application/json: {schema: {$ref: "#/components/schemas/EventType"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: deleteEventType
      tags: [Event types]
      summary: Delete an event type
      description: Events of the type can still be published, without schema validation. Requires a key with no tenant.
      x-roles: [admin]
      responses:
        "204": {description: The entry is deleted.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/api-keys:
    post:
      operationId: createApiKey
      tags: [Access]
      summary: Create an API key
      description: Only this response includes `key`; only its hash is stored. Requires a key with no tenant.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewApiKey"}
            example: {name: checkout service, role: publish}
      responses:
        "201":
          description: The key.
          content: {application/json: {schema: {$ref: "#/components/schemas/ApiKey"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    get:
      operationId: listApiKeys
      tags: [Access]
      summary: List API keys
      description: The active keys, excluding the root key. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of keys.
          content: {application/json: {schema: {$ref: "#/components/schemas/ApiKeyList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/api-keys/{id}:
    parameters:
      - $ref: "#/components/parameters/keyId"
    delete:
      operationId: revokeApiKey
      tags: [Access]
      summary: Revoke an API key
      description: It stops working on every node within 5 seconds, and so do the portal links that it created. Requires a key with no tenant.
      x-roles: [admin]
      responses:
        "204": {description: The key is revoked.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/portal-links:
    parameters:
      - $ref: "#/components/parameters/tenant"
    post:
      operationId: createPortalLink
      tags: [Access]
      summary: Create a portal link
      description: The link grants the `subscriber` role for the tenant until it expires, or the API key that created it expires or is revoked.
      x-roles: [admin]
      requestBody:
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewPortalLink"}
            example: {expires_in: 1h, actor: jane@acme.example}
      responses:
        "201":
          description: The link.
          content: {application/json: {schema: {$ref: "#/components/schemas/PortalLink"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    delete:
      operationId: revokePortalLinks
      tags: [Access]
      summary: Revoke all portal links
      description: Their sessions end on every node within 5 seconds.
      x-roles: [admin]
      responses:
        "204": {description: The links are revoked.}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/portal-settings:
    get:
      operationId: getPortalSettings
      tags: [Access]
      summary: Read the portal's settings
      description: Its name, logo and colour, and the origins that may embed it in a frame.
      x-roles: [admin, read, subscriber]
      responses:
        "200":
          description: The settings.
          content: {application/json: {schema: {$ref: "#/components/schemas/PortalSettings"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
    put:
      operationId: putPortalSettings
      tags: [Access]
      summary: Replace the portal's settings
      description: An omitted field is reset to its default. Requires a key with no tenant.
      x-roles: [admin]
      requestBody:
        required: true
        content:
          application/json:
            schema: {$ref: "#/components/schemas/PortalSettings"}
            example: {name: Acme Pay, color: "#0b6e4f", frame_origins: ["https://app.example.com"]}
      responses:
        "200":
          description: The settings.
          content: {application/json: {schema: {$ref: "#/components/schemas/PortalSettings"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/audit:
    get:
      operationId: listAuditEntries
      tags: [Audit log]
      summary: List audit entries
      description: Newest first. `since` and `until` apply to `recorded_at`. A filtered page can be short or empty before the last. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - {name: tenant, in: query, description: Only entries about this tenant., schema: {type: string}}
        - {name: actor, in: query, description: The exact `id` or `name` of the actor., schema: {type: string}}
        - {name: action, in: query, description: "An action, or a pattern such as `subscription.*`.", schema: {type: string}}
        - $ref: "#/components/parameters/since"
        - $ref: "#/components/parameters/until"
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of entries.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditEntryList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/tenants/{tenant}/subscriptions/{id}/history:
    parameters:
      - $ref: "#/components/parameters/tenant"
      - $ref: "#/components/parameters/subscriptionId"
    get:
      operationId: listSubscriptionHistory
      tags: [Audit log]
      summary: List a subscription's audit entries
      description: Newest first. For a key that is bound to a tenant, an actor without the `subscriber` role has the type `operator` and no address.
      x-roles: [admin, read, subscriber]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: A page of entries.
          content: {application/json: {schema: {$ref: "#/components/schemas/AuditEntryList"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/status:
    get:
      operationId: getStatus
      tags: [Operations]
      summary: Read the status
      description: Backlog, dead letters, unhealthy endpoints, memory usage and the effective durability settings. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - {name: partial, in: query, description: "On a cluster, omit the primaries that cannot be read, and list them in `missing_shards`. Without it, or if none can be read, the response is a 503 that names them.", schema: {type: boolean, default: false}}
      responses:
        "200":
          description: The status.
          content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /v1/stats:
    get:
      operationId: getStats
      tags: [Operations]
      summary: Read the statistics of all tenants
      description: Counts and latency over time. Requires a key with no tenant.
      x-roles: [admin, read]
      parameters:
        - $ref: "#/components/parameters/resolution"
      responses:
        "200":
          description: The statistics.
          content: {application/json: {schema: {$ref: "#/components/schemas/Stats"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /metrics:
    get:
      operationId: getMetrics
      tags: [Operations]
      summary: Read Prometheus metrics
      description: This node's metrics. Requires a key with no tenant.
      x-roles: [admin, read, metrics]
      responses:
        "200":
          description: The metrics.
          content: {text/plain: {schema: {type: string}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /healthz:
    get:
      operationId: getHealth
      tags: [Operations]
      summary: Check liveness
      description: For a liveness probe. It does not access Redis.
      security: []
      responses:
        "200":
          description: The process is running.
          content: {application/json: {schema: {$ref: "#/components/schemas/Probe"}}}
        4XX: {$ref: "#/components/responses/Refused"}
  /readyz:
    get:
      operationId: getReadiness
      tags: [Operations]
      summary: Check readiness
      description: For a readiness probe or load balancer. Returns 503 while Redis does not accept writes or the node is draining.
      security: []
      responses:
        "200":
          description: The node is ready.
          content: {application/json: {schema: {$ref: "#/components/schemas/Probe"}}}
        4XX: {$ref: "#/components/responses/Refused"}
        5XX: {$ref: "#/components/responses/Failed"}
  /openapi.yaml:
    get:
      operationId: getSpec
      tags: [Operations]
      summary: Read this document
      description: The OpenAPI description of this server.
      security: []
      responses:
        "200":
          description: The document.
          content: {application/yaml: {schema: {type: string}}}
        4XX: {$ref: "#/components/responses/Refused"}

components:
  securitySchemes:
    apiKey: {type: http, scheme: bearer, description: "The root key, or a key from `POST /v1/api-keys`."}

  parameters:
    tenant: {name: tenant, in: path, required: true, description: One customer of the publisher., schema: {$ref: "#/components/schemas/TenantName"}, example: acme}
    eventId: {name: id, in: path, required: true, description: The event's id., schema: {$ref: "#/components/schemas/Name"}, example: paid-42}
    broadcastId: {name: id, in: path, required: true, description: The broadcast's id., schema: {$ref: "#/components/schemas/Name"}, example: maintenance-7}
    subscriptionId: {name: id, in: path, required: true, description: The subscription's id., schema: {$ref: "#/components/schemas/Name"}, example: shop}
    deliveryId: {name: id, in: path, required: true, description: The delivery's id., schema: {type: string}}
    messageId: {name: id, in: path, required: true, description: "The invalid message's id.", schema: {type: string}}
    keyId: {name: id, in: path, required: true, description: "The key's id, not the key itself.", schema: {type: string}}
    eventType: {name: type, in: path, required: true, description: The event type., schema: {$ref: "#/components/schemas/TypeName"}, example: order.paid}
    limit: {name: limit, in: query, description: The maximum number of items to return., schema: {type: integer, minimum: 1, maximum: 500, default: 50}}
    cursor: {name: cursor, in: query, description: The `next_cursor` of the previous page., schema: {type: string}}
    since: {name: since, in: query, description: Only at or after this time., schema: {$ref: "#/components/schemas/Time"}}
    until: {name: until, in: query, description: Only before this time., schema: {$ref: "#/components/schemas/Time"}}
    tag: {name: tag, in: query, description: Only for events with this tag., schema: {type: string}}
    text: {name: q, in: query, description: "Only for events whose data, id or tags contain this text, ignoring case.", schema: {type: string, maxLength: 256}}
    eventIdFilter: {name: id, in: query, description: Only events with this id., schema: {$ref: "#/components/schemas/Name"}}
    typePattern: {name: type, in: query, description: "Only events of this type, or of a pattern such as `order.*`.", schema: {type: string}}
    subscriptionFilter: {name: subscription_id, in: query, description: Only for this subscription., schema: {$ref: "#/components/schemas/Name"}}
    eventTypeFilter: {name: event_type, in: query, description: Only for events of exactly this type., schema: {$ref: "#/components/schemas/TypeName"}}
    deadReason: {name: dead_reason, in: query, description: Only dead letters with this reason., schema: {$ref: "#/components/schemas/DeadReason"}}
    resolution: {name: resolution, in: query, description: "`minute`, the default, covers 3 hours; `hour` covers a week.", schema: {$ref: "#/components/schemas/Resolution"}}
    usageFrom: {name: from, in: query, description: "The first day, in UTC.", schema: {type: string, format: date}}
    usageTo: {name: to, in: query, description: "The last day, in UTC. It is included.", schema: {type: string, format: date}}
    usageInterval: {name: interval, in: query, description: "`month` adds up the selected days of each calendar month.", schema: {type: string, enum: [day, month], default: day}}
    usageFormat: {name: format, in: query, description: "`csv` returns all rows, up to 200,000, and takes no `limit` or `cursor`.", schema: {type: string, enum: [json, csv], default: json}}
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: Makes a retry safe while Recapito generates the event's id. Use either this or `id`.
      schema: {type: string, maxLength: 256}

  headers:
    ETag: {description: "The subscription's `etag` in quotes, for `If-Match`.", schema: {type: string}}

  responses:
    Refused:
      description: >-
        400 malformed request, 401 missing or invalid key, 403 permission denied, 404 not found, 405 method not allowed,
        408 body read timeout, 409 conflict, 410 no longer retained, 412 precondition failed, 413 too large, 422 validation failed, 429 throttled.
      headers:
        Retry-After: {description: "With 429, the seconds to wait.", schema: {type: integer}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}
    Failed:
      description: 503 while Redis is unavailable or out of memory, or the node is shutting down; 500 for an internal error.
      headers:
        Retry-After: {description: "With 503, the seconds to wait.", schema: {type: integer}}
      content: {application/problem+json: {schema: {$ref: "#/components/schemas/Problem"}}}

  schemas:
    Name: {type: string, pattern: "^[A-Za-z0-9_-]{1,128}$"}
    TenantName: {type: string, pattern: "^[A-Za-z0-9_.:@|-]{1,128}$", description: "Not `.` or `..`. In a path, write `|` as `%7C`."}
    TypeName: {type: string, pattern: "^[A-Za-z0-9_.:/-]{1,200}$", examples: [order.paid]}
    Time: {type: string, format: date-time, examples: ["2027-01-02T18:00:00Z"]}
    Duration: {type: string, description: "Such as `500ms`, `5s`, `24h` or `7d`. A day is 24 hours; responses use hours.", examples: [5s]}
    NextCursor: {type: [string, "null"], description: "Send it as `cursor` to get the next page; null on the last page."}
    Problem:
      type: object
      description: An RFC 9457 problem document.
      required: [title, status, code, detail, request_id]
      properties:
        title: {type: string, description: The HTTP status text.}
        status: {type: integer}
        code: {type: string, description: "A stable, machine-readable error code."}
        detail: {type: string, description: "A human-readable description of the cause and the fix."}
        field: {type: string, description: "The invalid input, such as `retry.base` or `events[3].type`."}
        stored: {type: integer, description: "The number of leading events of a batch that are confirmed stored."}
        request_id: {type: string, description: Also in the `X-Request-Id` header.}
      examples:
        - {title: Unprocessable Entity, status: 422, code: unknown_field, field: event_type, detail: "event_type is not a known field; did you mean event_types?", request_id: 5f0c2a9e41b7d863}

    NewEvent:
      type: object
      additionalProperties: false
      required: [type, data]
      properties:
        type: {$ref: "#/components/schemas/TypeName"}
        data: {description: "Any JSON value, up to `--max-payload` (1 MiB) and 512 levels deep. It is delivered byte for byte."}
        id: {$ref: "#/components/schemas/Name", description: "The idempotency key within the tenant. By default, a UUIDv7 as 32 hex digits."}
        idempotency_key: {type: string, maxLength: 256, description: "The `Idempotency-Key` header as a field, for batches."}
        timestamp: {$ref: "#/components/schemas/Time", description: "When the event occurred. By default, now."}
        tags: {type: array, maxItems: 5, items: {type: string, minLength: 1, maxLength: 256}, description: "Labels to find it by, such as `order:42`."}
        ordering_key: {type: string, maxLength: 256, description: "On `ordered` subscriptions, events with the same key are delivered one at a time, in order."}
        deliver_at: {$ref: "#/components/schemas/Time", description: "Delays the deliveries until this time, up to 90 days ahead. Cannot be combined with `ordering_key`."}
    NewBatch:
      type: object
      additionalProperties: false
      required: [events]
      properties:
        events: {type: array, minItems: 1, maxItems: 500, items: {$ref: "#/components/schemas/NewEvent"}}
    Receipt:
      type: object
      required: [id, type, timestamp, deliveries]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        type: {$ref: "#/components/schemas/TypeName"}
        timestamp: {$ref: "#/components/schemas/Time"}
        deliveries: {type: integer, description: The number of matching subscriptions.}
        duplicate: {type: boolean, description: "Present if the event is a duplicate, in which case no deliveries are created."}
      examples:
        - {id: 019b7f3c5e0a7c41a3d2f0e1b4c59a77, type: order.paid, timestamp: "2027-01-02T18:00:00.000Z", deliveries: 1}
    ReceiptList:
      type: object
      required: [items]
      properties:
        items: {type: array, description: "One for each event, in order.", items: {$ref: "#/components/schemas/Receipt"}}
    NewTenantEvent:
      type: object
      additionalProperties: false
      required: [tenant, type, data]
      properties:
        tenant: {$ref: "#/components/schemas/TenantName"}
        type: {$ref: "#/components/schemas/NewEvent/properties/type"}
        data: {$ref: "#/components/schemas/NewEvent/properties/data"}
        id: {$ref: "#/components/schemas/NewEvent/properties/id"}
        idempotency_key: {$ref: "#/components/schemas/NewEvent/properties/idempotency_key"}
        timestamp: {$ref: "#/components/schemas/NewEvent/properties/timestamp"}
        tags: {$ref: "#/components/schemas/NewEvent/properties/tags"}
        ordering_key: {$ref: "#/components/schemas/NewEvent/properties/ordering_key"}
        deliver_at: {$ref: "#/components/schemas/NewEvent/properties/deliver_at"}
    NewTenantBatch:
      type: object
      additionalProperties: false
      required: [events]
      properties:
        events: {type: array, minItems: 1, maxItems: 500, items: {$ref: "#/components/schemas/NewTenantEvent"}}
    PublishResult:
      type: object
      description: The fields of a receipt if the event is stored, and otherwise `error`.
      required: [status]
      properties:
        status: {type: integer, description: "The HTTP status of publishing this event alone: 202, 200 for a duplicate, or that of `error`."}
        id: {$ref: "#/components/schemas/Name"}
        type: {$ref: "#/components/schemas/TypeName"}
        timestamp: {$ref: "#/components/schemas/Time"}
        deliveries: {type: integer, description: The number of matching subscriptions.}
        duplicate: {type: boolean, description: Present if the event is a duplicate.}
        error:
          type: object
          description: These fields of a problem document. `field` is relative to the event.
          required: [code, detail]
          properties:
            code: {type: string}
            detail: {type: string}
            field: {type: string}
    PublishResultList:
      type: object
      required: [items, failed]
      properties:
        items: {type: array, description: "One for each event, in order.", items: {$ref: "#/components/schemas/PublishResult"}}
        failed: {type: integer, description: The number of items that have an `error`.}
    Broadcast:
      type: object
      required: [id, type, status, created_at, total_tenants, scanned_tenants, published_tenants, conflicting_tenants, deliveries, retrying_tenants]
      properties:
        id: {$ref: "#/components/schemas/Name", description: Also the id of the event in each tenant.}
        type: {$ref: "#/components/schemas/TypeName"}
        status: {type: string, enum: [running, completed, cancelled]}
        created_at: {$ref: "#/components/schemas/Time"}
        finished_at: {$ref: "#/components/schemas/Time"}
        total_tenants: {type: integer, description: The number of tenants to scan. It is an estimate until all are scanned.}
        scanned_tenants: {type: integer}
        published_tenants: {type: integer, description: The number of tenants in which the event is stored.}
        conflicting_tenants: {type: integer, description: The number of tenants that were skipped because they have another event with this id.}
        deliveries: {type: integer, description: The number of deliveries created.}
        retrying_tenants: {type: array, items: {$ref: "#/components/schemas/TenantName"}, description: "The tenants that could not store the event yet, such as throttled ones."}
        last_error: {type: string, description: The latest error of `retrying_tenants`.}
        duplicate: {type: boolean, description: Present in the response to a repeated request.}
      examples:
        - {id: maintenance-7, type: maintenance.scheduled, status: running, created_at: "2027-01-02T18:00:00Z", total_tenants: 1200, scanned_tenants: 500, published_tenants: 431, conflicting_tenants: 0, deliveries: 460, retrying_tenants: []}
    BroadcastList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Broadcast"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
    Event:
      type: object
      required: [id, type, timestamp, accepted_at]
      properties:
        id: {$ref: "#/components/schemas/Name"}
        type: {$ref: "#/components/schemas/TypeName"}
        timestamp: {$ref: "#/components/schemas/Time"}
        accepted_at: {$ref: "#/components/schemas/Time"}
        tags: {type: array, items: {type: string}}
        ordering_key: {type: string}
        deliver_at: {$ref: "#/components/schemas/Time"}
        erased: {type: boolean, description: Present once the event is erased.}
        tenant: {type: string, description: Only in lists.}
        delivery_count: {type: integer, description: Only in lists. 0 means that no subscription matched the event.}
        data: {description: The published bytes. Absent in lists and once erased.}
        deliveries: {type: array, description: Omitted in lists and in the feed., items: {$ref: "#/components/schemas/Delivery"}}
      examples:
        - {id: paid-42, type: order.paid, timestamp: "2027-01-02T18:00:00.000Z", accepted_at: "2027-01-02T18:00:00.002Z", data: {order: 42}}
    EventList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
        scanned_count: {type: integer, description: "With `q`, the number of events that this request examined."}
    EventSelection:
      type: object
      description: Selects the events that match all specified conditions. `tag` or `q` is required.
      additionalProperties: false
      properties:
        tag: {type: string}
        q: {type: string, minLength: 3, maxLength: 256, description: "Text in the data, the id or a tag, ignoring case."}
        type: {type: string, description: "A type, or a pattern such as `order.*`."}
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
        dry_run: {type: boolean, description: Returns the count without making changes.}
        cursor: {type: string}
    Feed:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next_cursor: {type: string, description: Send it as `after` to get the next page.}

    Settings:
      type: object
      description: The editable fields of a subscription.
      properties:
        url: {type: string, maxLength: 4096, description: "The endpoint's URL. Credentials in it are sent as Basic auth, and the password is masked in responses."}
        description: {type: string, maxLength: 1000}
        metadata: {type: object, maxProperties: 50, additionalProperties: {type: string, maxLength: 500}, description: Arbitrary key-value pairs. They are not sent to the endpoint.}
        contact_emails: {type: array, maxItems: 10, uniqueItems: true, items: {type: string, maxLength: 254}, description: "Addresses that are emailed when the endpoint goes down, is disabled or recovers, if the server has `--smtp-url`."}
        event_types: {type: array, minItems: 1, maxItems: 500, items: {type: string}, description: "Exact types, `order.*` for any type with the prefix `order.`, or `*`, the default."}
        filter: {type: string, maxLength: 2048, description: "CEL over `type`, `tags` and `data`, such as `data.total > 100`. An event that lacks a referenced field does not match."}
        secret_encoding: {type: string, enum: [text, hex, base64], description: "`text` by default; `hex` or `base64` when an imported key is raw bytes."}
        signatures:
          type: array
          description: The signature schemes, which all sign each request. By default `timestamped`; an empty list sends no signature.
          items: {type: string, enum: [timestamped, hex, id-bound, stripe, github, standard, ed25519]}
        header_names:
          type: object
          description: Custom names for the `X-Webhook-*` headers. If `signature` is set and no scheme uses `X-Webhook-Signature`, they also rename the three `webhook-*` headers of `standard` and `ed25519`.
          additionalProperties: false
          properties: {signature: {type: string}, timestamp: {type: string}, id: {type: string}, attempt: {type: string}, type: {type: string}}
        headers: {type: object, maxProperties: 32, additionalProperties: {type: string}, description: Sent with each attempt. Values are stored encrypted and masked in responses.}
        oauth2:
          type: object
          description: Client credentials used to obtain a bearer token for the endpoint. The secret is masked in responses.
          additionalProperties: false
          required: [token_url, client_id, client_secret]
          properties:
            token_url: {type: string}
            client_id: {type: string}
            client_secret: {type: string}
            scopes: {type: array, items: {type: string}}
            params: {type: object, maxProperties: 16, additionalProperties: {type: string}, description: "Additional form fields of the token request, such as `audience`. A value is masked in responses if its name ends in `secret`, `password`, `assertion`, `token` or `key`."}
        tls:
          type: object
          description: A private CA and a client certificate, in PEM. The key is masked in responses.
          additionalProperties: false
          properties: {ca: {type: string}, client_cert: {type: string}, client_key: {type: string}}
        body:
          type: object
          description: The format of the request body.
          additionalProperties: false
          properties:
            envelope: {type: boolean, description: True by default; false sends only `data`.}
            id_field: {type: string, description: The envelope's name for the event id; `id` by default.}
            canonical: {type: boolean, description: Sends compact JSON with sorted keys.}
            encoding: {type: string, enum: [json, form], description: "`json` by default. `form` sends each member of the body's object as a field of an `application/x-www-form-urlencoded` form."}
        transform: {$ref: "#/components/schemas/Transform"}
        method: {type: string, enum: [POST, PUT, PATCH], description: "`POST` by default."}
        content_type: {type: string, maxLength: 256, description: "The `Content-Type` header. By default `application/json; charset=utf-8`, or `application/json` with the `github` scheme. A form and the `cloudevents` preset have their own defaults."}
        http_version: {type: string, enum: [auto, "1.1"], description: "`auto`, the default, uses HTTP/2 if the endpoint negotiates it, and falls back on `HTTP_1_1_REQUIRED`."}
        success_statuses:
          type: array
          description: The statuses that complete a delivery. Every 2xx also does, unless the list contains a 2xx.
          minItems: 1
          maxItems: 32
          uniqueItems: true
          items: {type: integer, minimum: 200, maximum: 599}
        timeout: {$ref: "#/components/schemas/Duration", description: "The timeout of one attempt, up to 60s. Defaults to the server's `--timeout`."}
        retry:
          type: object
          description: After failure n the delay is min(cap, base × 2^(n−1)) × uniform(0.5, 1.5). Defaults to the server's retry policy.
          additionalProperties: false
          properties:
            base: {$ref: "#/components/schemas/Duration"}
            cap: {$ref: "#/components/schemas/Duration"}
            schedule:
              type: array
              description: The delay after each failure, with ±20% jitter, instead of `base` and `cap`. `max_attempts` then defaults to its length plus one; with more attempts, the last delay repeats.
              minItems: 1
              maxItems: 99
              items: {$ref: "#/components/schemas/Duration"}
            max_attempts: {type: integer, minimum: 1, maximum: 100}
        max_in_flight: {type: integer, minimum: 1, maximum: 1000, description: The maximum number of concurrent requests across all nodes; 64 by default.}
        rate_limit:
          type: object
          description: At most `count` attempts in any window of length `per`, across all nodes.
          additionalProperties: false
          required: [count, per]
          properties:
            count: {type: integer, minimum: 1, maximum: 1000000}
            per: {$ref: "#/components/schemas/Duration"}
        batch:
          type: object
          description: Sends a JSON array of events in each request, under one signature. `max_in_flight` and `rate_limit` count requests. Off by default; `{}` selects the defaults.
          additionalProperties: false
          properties:
            max_events: {type: integer, minimum: 1, maximum: 1000, description: 100 by default.}
            max_wait: {$ref: "#/components/schemas/Duration", description: "How long a new event waits for its batch to fill, from 0s to 5m; 1s by default."}
            max_bytes: {type: integer, minimum: 256, maximum: 4194304, description: The maximum size of the body; 1 MiB by default. A larger event is sent alone.}
        ordered: {type: boolean, description: "Sends events with the same `ordering_key` in the order accepted, in one request at a time."}
        circuit_breaker: {type: boolean, description: "True by default: an endpoint that is down receives only probe attempts until it recovers."}
    Transform:
      type: object
      description: >-
        Computes the request body at each attempt, in place of the envelope. Set one field; in a patch, it replaces the other.
        If it fails for an event, nothing is sent and the delivery becomes a dead letter with the reason `transform_failed`.
      additionalProperties: false
      properties:
        expression: {type: string, maxLength: 4096, description: "CEL over `id`, `type`, `timestamp`, `tags` and `data`. The result is sent as JSON, except a string under a `content_type` that is not JSON."}
        preset: {type: string, enum: [slack, discord, teams, cloudevents]}
    SubscriptionDefaults:
      type: object
      description: The settings that a new subscription starts with. Its request is merged into them. Every new endpoint receives the values of `headers`.
      additionalProperties: false
      properties:
        signatures: {$ref: "#/components/schemas/Settings/properties/signatures"}
        header_names: {$ref: "#/components/schemas/Settings/properties/header_names"}
        body: {$ref: "#/components/schemas/Settings/properties/body"}
        content_type: {$ref: "#/components/schemas/Settings/properties/content_type"}
        headers: {$ref: "#/components/schemas/Settings/properties/headers"}
        timeout: {$ref: "#/components/schemas/Settings/properties/timeout"}
        retry: {$ref: "#/components/schemas/Settings/properties/retry"}
    NewSubscription:
      allOf:
        - $ref: "#/components/schemas/Settings"
        - type: object
          required: [url]
          properties:
            url: {type: string}
            id: {$ref: "#/components/schemas/Name", description: Generated by default.}
            secret: {type: string, maxLength: 256, description: "Generated by default. A supplied secret must have at least 16 characters, unless an admin imports it."}
    SubscriptionPatch:
      type: object
      description: Any of a subscription's settings, or `null` for its default. Read-only fields may be sent back unchanged.
      additionalProperties: true
    Subscription:
      allOf:
        - $ref: "#/components/schemas/Settings"
        - type: object
          required: [id, tenant, url, event_types, signatures, status, health, created_at, updated_at]
          properties:
            id: {$ref: "#/components/schemas/Name"}
            tenant: {$ref: "#/components/schemas/TenantName"}
            url: {type: string}
            event_types: {type: array, items: {type: string}}
            signatures: {type: array, items: {type: string}}
            secret: {type: string, description: Only in the response that creates the subscription.}
            public_key: {type: string, description: "`whpk_…`, if it signs with `ed25519`."}
            status: {type: string, enum: [active, paused, disabled], description: "Deliveries are queued while it is paused, and become dead letters while it is disabled."}
            disabled_reason: {type: string, enum: [endpoint_gone, failing_too_long]}
            disabled_at: {$ref: "#/components/schemas/Time"}
            skips_events: {type: boolean, description: "True if it was disabled through the Svix-compatible API: it is paused, and new events get no delivery until it is resumed."}
            health: {$ref: "#/components/schemas/Health"}
            created_at: {$ref: "#/components/schemas/Time"}
            updated_at: {$ref: "#/components/schemas/Time"}
            etag: {type: string, description: "The version of its settings and secrets, for `If-Match`. Status and health do not affect it."}
      examples:
        - id: shop
          tenant: acme
          url: https://shop.example.com/webhooks
          event_types: [order.*]
          signatures: [timestamped]
          timeout: 15s
          retry: {base: 5s, cap: 1h, max_attempts: 36}
          status: active
          health: {state: healthy, pending: 0, dead: 0}
          created_at: "2027-01-02T17:00:00Z"
          updated_at: "2027-01-02T17:00:00Z"
    SubscriptionList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Subscription"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
    Health:
      type: object
      required: [state, pending, dead]
      properties:
        state: {type: string, enum: [healthy, failing, down]}
        pending: {type: integer}
        dead: {type: integer}
        last_success_at: {$ref: "#/components/schemas/Time"}
        held_until: {$ref: "#/components/schemas/Time", description: "No attempt starts before this time, such as after `Retry-After`. A new `url`, a resume or a resend ends the hold. Absent if there is none."}
        last_error: {type: string}
    Secret:
      type: object
      required: [secret, overlap_ends_at]
      properties:
        secret: {type: string}
        overlap_ends_at: {type: [string, "null"], format: date-time, description: When the previous secret stops signing requests; null if there is no overlap.}
        public_key: {type: string, description: "`whpk_…`, if the subscription signs with `ed25519`."}
    Rotation:
      type: object
      additionalProperties: false
      properties:
        secret: {type: string, maxLength: 256, description: Generated by default.}
        overlap: {$ref: "#/components/schemas/Duration", description: Up to 2160h (90 days); 24h by default.}
    TestEvent:
      type: object
      additionalProperties: false
      properties:
        type: {$ref: "#/components/schemas/TypeName", description: "`recapito.test` by default."}
        data: {description: "Any JSON value. By default the type's example in the catalog, or a short message."}
    PreviewRequest:
      type: object
      description: Either `event_id`, or a sample's `type`, `data` and `tags`.
      additionalProperties: false
      properties:
        event_id: {$ref: "#/components/schemas/Name", description: A stored event of the tenant.}
        type: {$ref: "#/components/schemas/TypeName", description: "`recapito.test` by default."}
        data: {description: "Any JSON value. By default the type's example in the catalog, or a short message."}
        tags: {type: array, maxItems: 5, items: {type: string}}
        transform: {description: "A patch of the subscription's `transform`, for this preview only. `null` previews the standard body."}
        body: {description: "A patch of the subscription's `body`, for this preview only."}
    Preview:
      type: object
      required: [method, url, headers, body]
      properties:
        method: {type: string}
        url: {type: string, description: Without credentials.}
        headers: {type: object, additionalProperties: {type: string}}
        body: {type: string, description: The exact text that is signed and sent.}
    Replay:
      type: object
      additionalProperties: false
      required: [since]
      properties:
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
        only_missing: {type: boolean, description: "True by default: skips events that were delivered to the subscription."}
        dry_run: {type: boolean, description: Returns the count without making changes.}
        cursor: {type: string}
    SendNow:
      type: object
      additionalProperties: false
      properties:
        until: {$ref: "#/components/schemas/Time", description: Only for events accepted before this time.}
        dry_run: {type: boolean, description: Returns the count without making changes.}
        cursor: {type: string}
    DryRunBound:
      type: string
      format: date-time
      description: >-
        Only in the first response of a dry run: the request's `until`, or the current time if that is earlier. Send it as `until`
        in the remaining requests and in the real run, to exclude what arrives after the count.
    ReplayProgress:
      type: object
      required: [queued, next_cursor]
      properties:
        queued: {type: integer}
        until: {$ref: "#/components/schemas/DryRunBound"}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    DeliveryStatus: {type: string, enum: [pending, delivered, dead, cancelled]}
    DeadReason: {type: string, enum: [attempts_exhausted, subscription_disabled, filter_cost_exceeded, transform_failed]}
    Delivery:
      type: object
      required: [id, tenant, event_id, event_type, subscription_id, status, attempt_count, created_at]
      properties:
        id: {type: string}
        tenant: {$ref: "#/components/schemas/TenantName"}
        event_id: {$ref: "#/components/schemas/Name"}
        event_type: {$ref: "#/components/schemas/TypeName"}
        subscription_id: {$ref: "#/components/schemas/Name"}
        status: {$ref: "#/components/schemas/DeliveryStatus"}
        attempt_count: {type: integer}
        created_at: {$ref: "#/components/schemas/Time"}
        next_attempt_at: {$ref: "#/components/schemas/Time"}
        last_error: {type: string}
        dead_at: {$ref: "#/components/schemas/Time"}
        dead_reason: {$ref: "#/components/schemas/DeadReason"}
        event: {$ref: "#/components/schemas/Event", description: Omitted in lists.}
        attempts: {type: array, description: Omitted in lists., items: {$ref: "#/components/schemas/Attempt"}}
    DeliveryList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Delivery"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
        scanned_count: {type: integer, description: "With `q`, the number of events that this request examined."}
    Attempt:
      type: object
      required: [number, started_at, duration_ms, url]
      properties:
        number: {type: integer}
        started_at: {$ref: "#/components/schemas/Time"}
        duration_ms: {type: integer}
        url: {type: string, description: Without credentials and query. The path is masked for the `read` role.}
        status_code: {type: integer, description: Absent if no response was received.}
        error: {type: string, description: Absent on success.}
        response: {type: string, description: "The first 1 KiB of the response body, retained for the first and the last three attempts. Masked for the `read` role."}
      examples:
        - {number: 1, started_at: "2027-01-02T18:00:00.003Z", duration_ms: 41, url: "https://shop.example.com/webhooks", status_code: 200, response: ok}
    DeadLetterSelection:
      type: object
      description: Selects the dead letters that match all specified conditions. `since` and `until` filter on `dead_at`.
      additionalProperties: false
      properties:
        ids: {type: array, minItems: 1, maxItems: 500, items: {type: string}, description: Ids of deliveries.}
        subscription_id: {$ref: "#/components/schemas/Name"}
        event_type: {$ref: "#/components/schemas/TypeName"}
        dead_reason: {$ref: "#/components/schemas/DeadReason"}
        since: {$ref: "#/components/schemas/Time"}
        until: {$ref: "#/components/schemas/Time"}
        dry_run: {type: boolean, description: Returns the count without making changes.}
        cursor: {type: string}
    BulkProgress:
      type: object
      required: [count, skipped, next_cursor]
      properties:
        count: {type: integer}
        skipped: {type: integer, description: Dead letters that were not redriven because their subscription is disabled.}
        until: {$ref: "#/components/schemas/DryRunBound"}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    InvalidMessage:
      type: object
      required: [id, source, error, size, rejected_at]
      properties:
        id: {type: string}
        source: {type: string, description: The source's URL without credentials.}
        tenant: {type: string, description: Absent if the message names no valid tenant.}
        error:
          type: object
          description: The error with which the message was first rejected.
          required: [code, detail]
          properties: {code: {type: string}, field: {type: string}, detail: {type: string}}
        size: {type: integer, description: The body's size in bytes.}
        rejected_at: {$ref: "#/components/schemas/Time"}
        body: {type: string, description: "The message, or the outbox row as an event with a `tenant`. Absent in a list, and if it is not valid UTF-8."}
        body_base64: {type: string, description: The message in base64. Only instead of `body`.}
    InvalidMessageList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/InvalidMessage"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
    AuditEntry:
      type: object
      required: [id, at, recorded_at, action, outcome, actor]
      properties:
        id: {type: string}
        at: {type: string, format: date-time, description: When the operation ran.}
        recorded_at: {type: string, format: date-time, description: When the log accepted the entry. It is later than `at` after a crash or an outage.}
        action: {type: string, description: "A resource and a verb, such as `subscription.updated`."}
        outcome: {type: string, enum: [succeeded, unknown], description: "`unknown` if the operation was interrupted and not acknowledged. It may have taken effect."}
        tenant: {type: string}
        resource_id: {type: string}
        actor:
          type: object
          required: [type]
          properties:
            type: {type: string, enum: [root_key, api_key, portal_link, user, command, operator]}
            id: {type: string}
            name: {type: string, description: "A key's name, a portal link's `actor`, a user's email address, or the account that ran a command."}
            role: {type: string}
        source_address: {type: string, description: The caller's IP address.}
        request_id: {type: string, description: The request's `X-Request-Id`.}
        changes:
          type: array
          items:
            type: object
            required: [field]
            properties:
              field: {type: string, description: "A path such as `retry.max_attempts`."}
              before: {description: "Absent if it was unset, and `********` if it can be confidential."}
              after: {description: As `before`.}
        details: {type: object, additionalProperties: true, description: "Parameters and results, such as the `count` of a bulk action."}
    AuditEntryList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/AuditEntry"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
    SourceStatus:
      type: object
      required: [name, state, since, backlog, lag, nodes]
      properties:
        name: {type: string, description: The source's URL without credentials.}
        state: {type: string, enum: [up, blocked, down], description: "`blocked` means that the source can be read, but its messages cannot be stored."}
        since: {$ref: "#/components/schemas/Time", description: When the source entered this state.}
        error: {type: string, description: Absent while the source is up.}
        backlog: {type: integer, description: The rows or messages that wait in the source. It may be an estimate.}
        lag: {$ref: "#/components/schemas/Duration", description: "The age of the oldest waiting message. While the source is down, an upper bound."}
        nodes: {type: integer, description: The number of nodes that report this state.}

    TenantSettings:
      type: object
      description: The editable fields of a tenant.
      properties:
        display_name: {type: string, maxLength: 256, description: Shown in the console and the portal.}
        metadata: {type: object, maxProperties: 50, additionalProperties: {type: string, maxLength: 500}, description: Arbitrary key-value pairs. A subscriber reads an empty object.}
        limits:
          type: object
          description: The tenant's quotas. An absent one means no limit.
          examples: [{publish_rate: {count: 100, per: 1s}, subscriptions: 20}]
          additionalProperties: false
          properties:
            publish_rate: {$ref: "#/components/schemas/TenantRate", description: "A burst of `count` events, and then `count` in each `per`. A further event gets 429 with the code `publish_rate_exceeded`; sources and broadcasts wait."}
            delivery_rate: {$ref: "#/components/schemas/TenantRate", description: "Requests to all its subscriptions together, evenly spaced. Further deliveries wait."}
            subscriptions: {type: integer, minimum: 0, maximum: 10000, description: "Creating a further subscription returns 422 with the code `too_many_subscriptions`."}
        request_format: {type: string, enum: [svix], description: "With `svix`, its new subscriptions start with the `signatures`, `header_names`, `body` and `content_type` that Svix's receivers expect."}
    TenantRate:
      type: object
      required: [count, per]
      additionalProperties: false
      properties:
        count: {type: integer, minimum: 1, maximum: 1000000}
        per: {$ref: "#/components/schemas/Duration", description: From `1s` to `24h`.}
    Tenant:
      type: object
      required: [name, display_name, metadata, limits, created_at, updated_at, subscriptions, pending, dead, bytes, history_since]
      properties:
        name: {$ref: "#/components/schemas/TenantName"}
        display_name: {$ref: "#/components/schemas/TenantSettings/properties/display_name"}
        metadata: {$ref: "#/components/schemas/TenantSettings/properties/metadata"}
        limits: {$ref: "#/components/schemas/TenantSettings/properties/limits"}
        request_format: {$ref: "#/components/schemas/TenantSettings/properties/request_format"}
        created_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time", description: "When its settings last changed, or `created_at`."}
        subscriptions: {type: integer}
        pending: {type: integer}
        dead: {type: integer}
        bytes: {type: integer, description: The estimated Redis memory usage of its events.}
        history_since: {$ref: "#/components/schemas/Time", description: None of its events after this time has been trimmed.}
    TenantList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Tenant"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
    Usage:
      type: object
      required: [tenant, date, events, bytes, deliveries, attempts]
      properties:
        tenant: {$ref: "#/components/schemas/TenantName"}
        date: {type: string, format: date, description: "The interval's first day, in UTC."}
        events: {type: integer, format: int64, description: Stored events. Duplicates are not counted.}
        bytes: {type: integer, format: int64, description: The size of those events' `data`.}
        deliveries: {type: integer, format: int64, description: "Created deliveries, one for each event and matching subscription."}
        attempts: {type: integer, format: int64, description: "Recorded attempts, successful or failed."}
    UsageList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/Usage"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
    Resolution: {type: string, enum: [minute, hour]}
    Stats:
      type: object
      required: [resolution, items]
      properties:
        resolution: {$ref: "#/components/schemas/Resolution"}
        items:
          type: array
          description: Oldest first, with no gaps.
          items:
            type: object
            required: [start, delivered, failed, dead, mean_latency_ms, max_latency_ms]
            properties:
              start: {$ref: "#/components/schemas/Time"}
              delivered: {type: integer}
              failed: {type: integer, description: Failed attempts.}
              dead: {type: integer}
              mean_latency_ms: {type: number, description: The mean response time of endpoints.}
              max_latency_ms: {type: integer}

    EventTypeDefinition:
      type: object
      additionalProperties: false
      properties:
        description: {type: string, maxLength: 4096}
        schema: {description: "A JSON Schema for `data`, draft 2020-12 unless `$schema` specifies another. External references are not allowed."}
        example: {description: A value of `data` that is valid against the schema.}
    EventType:
      type: object
      required: [type, description, updated_at]
      properties:
        type: {$ref: "#/components/schemas/TypeName"}
        description: {type: string}
        schema: {description: The JSON Schema that `data` must fit.}
        example: {description: A value of `data`.}
        updated_at: {$ref: "#/components/schemas/Time"}
    EventTypeList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/EventType"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}

    Role:
      type: string
      enum: [admin, publish, read, subscriber, metrics]
      description: "`admin` has full access, `publish` publishes events, `read` reads everything except secrets, the paths and queries of endpoint URLs, and response bodies, `subscriber` manages one tenant's endpoints, and `metrics` reads only `/metrics`."
    NewApiKey:
      type: object
      additionalProperties: false
      required: [name, role]
      properties:
        name: {type: string, minLength: 1, maxLength: 256}
        role: {$ref: "#/components/schemas/Role"}
        tenant: {$ref: "#/components/schemas/TenantName", description: Binds the key to one tenant. Required for the `subscriber` role. Not allowed for `metrics`.}
        expires_at: {$ref: "#/components/schemas/Time"}
    ApiKey:
      type: object
      required: [id, name, role, hint, created_at]
      properties:
        id: {type: string}
        name: {type: string}
        role: {$ref: "#/components/schemas/Role"}
        tenant: {$ref: "#/components/schemas/TenantName"}
        hint: {type: string, description: The key's last four characters.}
        created_at: {$ref: "#/components/schemas/Time"}
        expires_at: {$ref: "#/components/schemas/Time"}
        key: {type: string, description: Only in the response that creates the key.}
    ApiKeyList:
      type: object
      required: [items, next_cursor]
      properties:
        items: {type: array, items: {$ref: "#/components/schemas/ApiKey"}}
        next_cursor: {$ref: "#/components/schemas/NextCursor"}
    NewPortalLink:
      type: object
      additionalProperties: false
      properties:
        actor: {type: string, maxLength: 256, description: "The person who will use the link, as the audit log should name them."}
        expires_in: {$ref: "#/components/schemas/Duration", description: From 1s to 720h; 1h by default.}
    PortalLink:
      type: object
      required: [url, expires_at]
      properties:
        url: {type: string}
        expires_at: {$ref: "#/components/schemas/Time"}
    PortalSettings:
      type: object
      additionalProperties: false
      properties:
        name: {type: string, maxLength: 256, description: The name in the portal's header.}
        logo: {type: string, description: "A PNG, JPEG, WebP, GIF or SVG image of up to 128 KiB as a base64 `data:` URL, so that the portal loads nothing from other hosts."}
        color: {type: string, pattern: "^(#[0-9A-Fa-f]{6})?$", description: "The accent colour, such as `#0b6e4f`."}
        frame_origins: {type: array, maxItems: 32, items: {type: string}, description: "Origins that may embed the portal in a frame, such as `https://app.example.com`."}

    Status:
      type: object
      required: [version, tenants, pending, in_flight, dead, subscriptions_down, oldest_due_age, memory, pressure, durability, troubled]
      properties:
        version: {type: string, description: The version of the node that responded.}
        tenants: {type: integer, description: Excludes `_system`.}
        pending: {type: integer}
        in_flight: {type: integer}
        dead: {type: integer}
        subscriptions_down: {type: integer}
        oldest_due_age: {$ref: "#/components/schemas/Duration", description: The time since the oldest due delivery became due.}
        history_since: {$ref: "#/components/schemas/Time", description: The start of the retained history of finished events. Absent if none was ever trimmed.}
        early_trim:
          type: object
          description: The latest time that history was trimmed before `--retention`, and the budget that caused it. Absent if that did not happen within the retention.
          required: [at, cause]
          properties:
            at: {$ref: "#/components/schemas/Time"}
            cause: {type: string, enum: [memory, disk]}
        memory:
          type: array
          description: One for each Redis primary, in bytes.
          items: {type: object, required: [used, budget], properties: {used: {type: integer}, budget: {type: integer}}}
        pressure: {type: string, enum: [none, throttling, refusing], description: "`throttling` rejects the largest tenants' publishes that would add to a backlog, and later all of theirs; `refusing` rejects all publishes."}
        disk:
          type: object
          description: The private Redis' disk, in bytes. Publishes are rejected while `free` is less than `required`. Absent with an external Redis.
          required: [free, required]
          properties: {free: {type: integer}, required: {type: integer}}
        archive:
          type: object
          description: The SQL archive. Absent if it is off.
          required: [used]
          properties:
            used: {type: integer, description: In bytes. An estimate for PostgreSQL.}
            budget: {type: integer, description: In bytes. Absent if there is no limit.}
            error: {type: string, description: Why this node cannot read or write the archive. Absent if it can.}
        problems:
          type: array
          description: The errors, other than memory pressure, with which this node currently rejects publishes. Absent if there are none.
          items: {type: object, required: [code, detail], properties: {code: {type: string, enum: [store_not_durable, disk_full]}, detail: {type: string}}}
        durability:
          type: object
          required: [mode, fsync, eviction, wait_replicas, replicas]
          properties:
            mode: {type: string, description: "`standalone`, `sentinel` or `cluster`."}
            fsync: {type: string, description: "Redis' `appendfsync`; `off` without an append-only file; `unchecked` if Redis does not report it, or then `assumed` with `--assume-durable-redis`."}
            eviction: {type: string, description: Redis' `maxmemory-policy`.}
            wait_replicas: {type: integer, description: The highest number of replicas that a write to any primary currently waits for.}
            replicas: {type: integer, description: "The highest number of replicas of any primary that could be promoted. A failover can lose accepted events if `wait_replicas` is less."}
        troubled: {type: array, description: "Up to 50 subscriptions that are down, disabled or failing, or have dead letters, worst first. One that this node cannot decrypt has empty settings, and says so in `health.last_error`.", items: {$ref: "#/components/schemas/Subscription"}}
        troubled_count: {type: integer, description: The number of such subscriptions in all tenants.}
        sources: {type: array, description: "One for each source and state, across all nodes, as of the last few seconds. Absent if no node has a `--source`.", items: {$ref: "#/components/schemas/SourceStatus"}}
        invalid_messages: {type: integer, description: The number of rows and messages in the list of invalid messages.}
        missing_shards:
          type: array
          description: Only with `partial=true`, and only if some primaries could not be read. The counts, `memory` and `troubled` then exclude them.
          items: {type: object, required: [address, cause], properties: {address: {type: string}, cause: {type: string}}}
    Probe:
      type: object
      required: [status]
      properties:
        status: {type: string, enum: [ok]}
