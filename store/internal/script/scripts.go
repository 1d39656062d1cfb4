package script

// Above maxmemory, Redis rejects a script that may write unless it has allow-oom, even if it frees memory.
// Only the scripts that add data omit the flag.
const (
	readOnly     = "#!lua flags=no-writes"
	modifiesData = "#!lua flags=allow-oom"
	addsData     = "#!lua"
)

// The scripts. Each file's header documents its arguments and reply.
var (
	ProcessBatch           = newScript("process_batch", modifiesData)
	ProcessBatchWithEvents = newScript("process_batch", addsData).withReplicaWait()

	OpenTenant        = newScript("open_tenant", modifiesData)
	SaveTenant        = newScript("save_tenant", modifiesData).withReplicaWait()
	ResetWakeups      = newScript("reset_wakeups", modifiesData).withReplicaWait()
	DeleteTenant      = newScript("delete_tenant", modifiesData).withReplicaWait()
	SaveSubscription  = newScript("save_subscription", modifiesData).withReplicaWait()
	SetStatus         = newScript("set_status", modifiesData).withReplicaWait()
	EraseEvent        = newScript("erase_event", modifiesData).withReplicaWait()
	ApplyAction       = newScript("apply_action", modifiesData).withReplicaWait()
	RestoreEvents     = newScript("restore_events", addsData).withReplicaWait()
	RestoreTombstones = newScript("restore_tombstones", addsData).withReplicaWait()

	Sweep           = newScript("sweep_partition", modifiesData)
	TrimHistory     = newScript("trim_history", modifiesData)
	RecordEarlyTrim = newScript("record_early_trim", modifiesData)
	ProbeWrite      = newScript("probe_write", modifiesData)
	UpdateFormat    = newScript("update_format", modifiesData)
	ClearErasures   = newScript("clear_erasures", modifiesData)

	ReadRoutes   = newScript("read_routes", readOnly)
	CountTenants = newScript("count_tenants", readOnly)

	ReadIdempotencyRecords    = newScript("read_idempotency_records", readOnly)
	RestoreIdempotencyRecords = newScript("restore_idempotency_records", addsData).withReplicaWait()

	ReadUsage    = newScript("read_usage", readOnly)
	RestoreUsage = newScript("restore_usage", addsData).withReplicaWait()

	// What the archiver reads must be replicated before it is saved, since a failover could undo it.
	ReadArchiveWork       = newScript("read_archive_work", modifiesData).withReplicaWait()
	SealArchiveCopy       = newScript("seal_archive_copy", modifiesData).withReplicaWait()
	ClassifyDeliveries    = newScript("classify_deliveries", readOnly)
	EvictEvents           = newScript("evict_events", modifiesData).withReplicaWait()
	RecordArchiveProgress = newScript("record_archive_progress", modifiesData).withReplicaWait()
	ScanBacklog           = newScript("scan_backlog", modifiesData)
	EnableArchive         = newScript("enable_archive", modifiesData)
	RestoreArchived       = newScript("restore_archived", modifiesData)
	FindEvicted           = newScript("find_evicted", readOnly)
	LocateEvents          = newScript("locate_events", readOnly)
	ReadArchiveGeneration = newScript("read_archive_generation", readOnly)

	ReadDeletions  = newScript("read_deletions", readOnly)
	ApplyDeletions = newScript("apply_deletions", modifiesData)

	CheckStore  = newScript("check_store", readOnly)
	RepairStore = newScript("check_store", modifiesData).withReplicaWait()

	MigrateFormat1 = newScript("migrate_format1", modifiesData).withReplicaWait()

	PutDocument          = newScript("put_document", modifiesData).withReplicaWait()
	AddDocuments         = newScript("add_documents", addsData).withReplicaWait()
	DeleteDocument       = newScript("delete_document", modifiesData).withReplicaWait()
	DeleteOwnedDocuments = newScript("delete_owned_documents", modifiesData).withReplicaWait()

	PutInAuditOutbox         = newScript("update_audit_outbox", modifiesData).withReplicaWait()
	RemoveFromAuditOutbox    = newScript("update_audit_outbox", modifiesData)
	ReadAuditOutbox          = newScript("read_audit_outbox", readOnly)
	CountDelayedAuditEntries = newScript("count_delayed_audit_entries", readOnly)

	EstimateMemoryUsage = newScript("estimate_memory_usage", readOnly)
	LockSubmission      = newScript("lock_submission", modifiesData)
	FinishSubmission    = newScript("finish_submission", modifiesData)
	ReadSubmission      = newScript("read_submission", readOnly)

	CountDocuments    = newScript("count_documents", readOnly)
	FilterTenants     = newScript("filter_tenants", readOnly)
	ListTenants       = newScript("list_tenants", readOnly)
	LocateDeliveries  = newScript("locate_deliveries", readOnly)
	ReadClock         = newScript("read_clock", readOnly)
	ReadCollections   = newScript("read_collections", readOnly)
	ReadDeadLetters   = newScript("read_dead_letters", readOnly)
	ReadDefinitions   = newScript("read_definitions", readOnly)
	ReadDeliveries    = newScript("read_deliveries", readOnly)
	ReadDocument      = newScript("read_document", readOnly)
	ReadDocuments     = newScript("read_documents", readOnly)
	ReadEvents        = newScript("read_events", readOnly)
	ReadOverview      = newScript("read_overview", readOnly)
	ReadSizes         = newScript("read_sizes", readOnly)
	ReadStats         = newScript("read_stats", readOnly)
	ReadSubscription  = newScript("read_subscription", readOnly)
	ReadSubscriptions = newScript("read_subscriptions", readOnly)
	ReadTenants       = newScript("read_tenants", readOnly)
	ReadTombstones    = newScript("read_tombstones", readOnly)
	ReadUnhealthy     = newScript("read_unhealthy", readOnly)

	// The feed returns only replicated events. After a failover, the sequence number of an unreplicated event is
	// reused, and a reader's cursor would skip the new event.
	ReadReplicatedEvents = newScript("read_events", modifiesData).withReplicaWait()
)
