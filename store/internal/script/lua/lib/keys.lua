-- Every Redis key name. Each is its field's name in kebab case, and is part of the storage format.
--
-- A script declares one key, "<prefix>:{<tag>}:", which is the prefix of all others and never exists. A cluster node
-- that is migrating the slot therefore redirects the call before it runs. Otherwise the script could fail midway,
-- on the first key that has already moved.
--
-- A field that ends in Prefix takes a suffix, shown in <angle brackets>. "lex" is a sorted set whose scores are all 0.
-- Numbers in members are big-endian, so they sort lexicographically.
local prefix = KEYS[1]

return {
  partitionState = prefix .. 'partition-state', -- string: a PartitionRecord
  erasureCount = prefix .. 'erasure-count', -- string: erased events and removed tenants that the AOF may still contain
  earlyTrim = prefix .. 'early-trim', -- hash: when and why history was last trimmed before its retention
  noticeOutbox = prefix .. 'notice-outbox', -- list: notices to publish to the system tenant
  replayProgressPrefix = prefix .. 'replay-progress:', -- <operation id> hash: action -> last seq, and a count; expires
  tombstones = prefix .. 'tombstones', -- hash: fingerprint -> Tombstone
  unarchivedDeletions = prefix .. 'unarchived-deletions', -- set: entries for the archive's deletion log; also in the registry
  deletionLogPosition = prefix .. 'deletion-log-position', -- string: the last entry of that log that has been applied
  cachedReplyPrefix = prefix .. 'cached-reply:', -- <token> string: a script's reply, in case the call is retried

  tenants = prefix .. 'tenants', -- hash: uid -> TenantRecord
  tenantUids = prefix .. 'tenant-uids', -- hash: name -> uid
  tenantSettings = prefix .. 'tenant-settings', -- hash: uid -> TenantSettingsRecord
  tenantDocuments = prefix .. 'tenant-documents', -- hash: uid -> the JSON of its settings, which only Go decodes
  tenantList = prefix .. 'tenant-list', -- lex: creation time, uid; without the audit tenant
  tenantsWithDeadLetters = prefix .. 'tenants-with-dead-letters', -- lex: creation time, uid
  tenantSizes = prefix .. 'tenant-sizes', -- zset: tenants by size
  trimmableTenants = prefix .. 'trimmable-tenants', -- zset: tenants with events that trimming has not checked, by size
  retentionSchedule = prefix .. 'retention-schedule', -- zset: tenants by the acceptance time of the oldest such event
  idExpirySchedule = prefix .. 'id-expiry-schedule', -- zset: tenants by the acceptance time of their oldest idempotency record
  deletedTenants = prefix .. 'deleted-tenants', -- set: deleted tenants that still have data

  subscriptions = prefix .. 'subscriptions', -- hash: uid -> SubscriptionRecord
  definitions = prefix .. 'definitions', -- hash: uid -> encrypted settings and secrets
  subscriptionIndexPrefix = prefix .. 'subscription-index:', -- <tenant uid> hash: subscription id -> uid, version
  subscriptionListPrefix = prefix .. 'subscription-list:', -- <tenant uid> lex: creation time, subscription uid
  readySubscriptions = prefix .. 'ready-subscriptions', -- zset: claimable now, by virtual time
  waitingSubscriptions = prefix .. 'waiting-subscriptions', -- zset: claimable later, by wake-up time
  cleanupSubscriptions = prefix .. 'cleanup-subscriptions', -- set: disabled and deleted subscriptions that still have deliveries
  unhealthySubscriptions = prefix .. 'unhealthy-subscriptions', -- zset: down, disabled, failing or with dead letters, by Severity
  deadLetterNotices = prefix .. 'dead-letter-notices', -- zset: subscriptions by the due time of their next dead-letter notice

  events = prefix .. 'events', -- hash: tenant uid, seq -> EventRecord
  eventIds = prefix .. 'event-ids', -- hash: tenant uid, event id or idempotency key -> seq, receipt
  overflowTargets = prefix .. 'overflow-targets', -- hash: tenant uid, seq -> the targets that do not fit in the EventRecord
  payloadsPrefix = prefix .. 'payloads:', -- <chunk> hash: tenant uid, seq -> data; chunks keep slots migratable
  tagsPrefix = prefix .. 'tags:', -- <tenant uid> lex: tag, seq
  pinnedPrefix = prefix .. 'pinned:', -- <tenant uid> lex: seqs that trimming skipped because a delivery was open
  unpinnedPrefix = prefix .. 'unpinned:', -- <tenant uid> lex: pinned seqs to check again
  idempotencyRecordsPrefix = prefix .. 'idempotency-records:', -- <tenant uid, bucket> hash: fingerprint -> IdempotencyRecord

  deliveries = prefix .. 'deliveries', -- hash: subscription uid, seq -> DeliveryRecord
  queuePrefix = prefix .. 'queue:', -- <subscription uid> lex: due time, seq
  orderingQueuePrefix = prefix .. 'ordering-queue:', -- <subscription uid> lex: ordering key, order index, due time, seq
  leases = prefix .. 'leases', -- zset: Leases by expiry
  deadLetters = prefix .. 'dead-letters', -- lex: DeadLetterEntries
  deadLettersPrefix = prefix .. 'dead-letters:', -- <tenant or subscription uid> lex: DeadLetterEntries

  minuteStatsPrefix = prefix .. 'minute-stats:', -- <tenant or subscription uid, or '' for the partition> list: StatsBuckets
  hourStatsPrefix = prefix .. 'hour-stats:', -- the same, by hour
  usagePrefix = prefix .. 'usage:', -- <period> lex: tenant name, uid, counters by day; expires; see usage_records.lua

  archiverLease = prefix .. 'archiver-lease', -- string: the token of the node that archives the partition
  archiveCopy = prefix .. 'archive-copy', -- set: the token of the batch being archived, and the events changed meanwhile
  unconfirmedSave = prefix .. 'unconfirmed-save', -- string: exists while the archive may be one generation ahead
  repairLock = prefix .. 'repair-lock', -- string: the token of a repair; a node's sweep deletes it, which stops the repair
  promotionRequests = prefix .. 'promotion-requests', -- set: subscriptions whose backlog the sweeper should promote
  restoreRequests = prefix .. 'restore-requests', -- set: subscriptions that need deliveries from the archive
  restoredEvents = prefix .. 'restored-events', -- set: tenant uid, seq of the events that are also in the archive
  recentEvictions = prefix .. 'recent-evictions', -- zset: restored events by the time of their next eviction
  archiveDeletions = prefix .. 'archive-deletions', -- set: deleted tenants that may still have data in the archive

  -- The registry belongs to no tenant, and has these keys instead.
  format = prefix .. 'format', -- hash: format version, partition count, and a ciphertext sample for each encryption key
  collectionVersions = prefix .. 'collection-versions', -- hash: name -> version
  collectionSizes = prefix .. 'collection-sizes', -- hash: name -> bytes of its documents' bodies
  documentRecordsPrefix = prefix .. 'document-records:', -- <collection> hash: id -> DocumentRecord
  documentListPrefix = prefix .. 'document-list:', -- <collection> lex: serial, id
  ownedDocumentsPrefix = prefix .. 'owned-documents:', -- <tenant name> set: document paths
  expiringDocuments = prefix .. 'expiring-documents', -- zset: document paths by expiry
  revokedDocuments = prefix .. 'revoked-documents', -- zset: tombstones by the document's expiry; an import skips these documents
  documentSerial = prefix .. 'document-serial', -- string: the number of document writes
  auditOutbox = prefix .. 'audit-outbox', -- hash: id -> JSON of an audit entry that may not be in the log yet
  auditOutboxSchedule = prefix .. 'audit-outbox-schedule', -- zset: those ids by the time from which any node publishes them
  submissionLockPrefix = prefix .. 'submission-lock:', -- <submission id> string: the token of the request that runs it
  submissionOutcomePrefix = prefix .. 'submission-outcome:', -- <submission id> string: its encrypted outcome; expires
  submissionListPrefix = prefix .. 'submission-list:', -- <owner> list: submission ids, newest first; expires
}
