package store

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/store/internal/script"
)

// A broadcast is two documents. Its job has the event, and exists only while it runs. Its record has the progress.
// The job is written first and deleted last, so a crash never leaves a running record without a job.
const (
	broadcastJobCollection = "broadcast-jobs"
	broadcastCollection    = "broadcasts"

	maxRunningBroadcasts = 100
	broadcastRetention   = 30 * 24 * time.Hour // of a finished broadcast's record
)

var (
	errTooManyBroadcasts = apperr.New(apperr.Throttled, "too_many_broadcasts",
		"%d broadcasts are running, which is the limit; wait for one to complete, or cancel one", maxRunningBroadcasts)
	// errBroadcastUnchanged ends an edit without a write.
	errBroadcastUnchanged = errors.New("the broadcast is unchanged")
)

type broadcastJob struct {
	ID          string        `json:"id"` // unique to the request, so that concurrent requests with one event id do not collide
	Event       webhook.Event `json:"event"`
	Data        string        `json:"data"`
	TraceParent string        `json:"trace_parent,omitzero"`
	TenantCount int           `json:"tenant_count"`
}

func (j *broadcastJob) hashContent() string {
	hash := sha256.Sum256([]byte(j.Event.Type + " " + j.Data))
	return hex.EncodeToString(hash[:16])
}

type broadcastRecord struct {
	webhook.Broadcast
	JobID       string `json:"job_id"`
	ContentHash string `json:"content_hash"`
	// StepCount lets only one of two nodes that ran the same step record it.
	StepCount int    `json:"step_count"`
	Cursor    string `json:"cursor,omitzero"` // in the list of tenants
	IsScanned bool   `json:"is_scanned,omitzero"`
}

func (r *broadcastRecord) finish(status webhook.BroadcastStatus) {
	r.Status, r.FinishedAt = status, time.Now().UTC().Truncate(time.Millisecond)
}

// CreateBroadcast stores a broadcast of event, which any node's Broadcaster then runs. If one with the event's id,
// type and data exists, it returns that one.
func (s *Store) CreateBroadcast(ctx context.Context, event webhook.Event) (webhook.Broadcast, error) {
	job := &broadcastJob{ID: webhook.NewID(), Event: event, Data: string(event.Data), TraceParent: event.TraceParent}
	stored, err := s.readBroadcast(ctx, event.ID)
	if isNotFound(err) {
		if err := s.putBroadcastJob(ctx, job); err != nil {
			return webhook.Broadcast{}, err
		}
		defer trySignal(s.signals.broadcastRequests)
		stored, err = s.openBroadcast(ctx, job)
	}
	if err != nil {
		return webhook.Broadcast{}, err
	}
	if stored.ContentHash != job.hashContent() {
		return webhook.Broadcast{}, errIDConflict
	}
	stored.Duplicate = stored.JobID != job.ID
	return stored.Broadcast, nil
}

func (s *Store) putBroadcastJob(ctx context.Context, job *broadcastJob) error {
	running, err := s.ListDocuments(ctx, broadcastJobCollection, webhook.Paging{Limit: maxRunningBroadcasts})
	if err != nil {
		return err
	} else if len(running.Items) == maxRunningBroadcasts {
		return errTooManyBroadcasts
	}
	counts, err := s.runOnEach(ctx, s.partitions, script.CountTenants, webhook.SystemTenant)
	if err != nil {
		return err
	}
	for _, count := range counts {
		job.TenantCount += count.Int(0)
	}
	body, err := json.Marshal(job)
	if err != nil {
		return fmt.Errorf("encode broadcast %s: %w", job.Event.ID, err)
	}
	return s.PutDocument(ctx, Document{Collection: broadcastJobCollection, ID: job.ID, Body: body})
}

// openBroadcast returns the record with the id of the job's event, and creates it if there is none.
func (s *Store) openBroadcast(ctx context.Context, job *broadcastJob) (broadcastRecord, error) {
	return s.updateBroadcast(ctx, job.Event.ID, func(r *broadcastRecord) error {
		if r.JobID != "" {
			return errBroadcastUnchanged
		}
		r.JobID, r.ContentHash = job.ID, job.hashContent()
		r.Broadcast = webhook.Broadcast{
			ID: job.Event.ID, Type: job.Event.Type, Status: webhook.BroadcastRunning, CreatedAt: job.Event.AcceptedAt, TotalTenants: job.TenantCount,
		}
		return nil
	})
}

// updateBroadcast applies edit to a record, which is zero if there is none, and returns the result.
func (s *Store) updateBroadcast(ctx context.Context, id string, edit func(*broadcastRecord) error) (r broadcastRecord, err error) {
	err = s.UpdateDocument(ctx, broadcastCollection, id, func(d *Document) (err error) {
		if r, err = decodeBroadcast(*d); err != nil {
			return err
		}
		if err := edit(&r); err != nil {
			return err
		}
		if r.Status != webhook.BroadcastRunning {
			d.ExpiresAt = r.FinishedAt.Add(broadcastRetention)
		}
		d.Body, err = json.Marshal(r)
		return err
	})
	if errors.Is(err, errBroadcastUnchanged) {
		err = nil
	}
	return r, err
}

func decodeBroadcast(d Document) (r broadcastRecord, err error) {
	if len(d.Body) > 0 {
		if err := json.Unmarshal(d.Body, &r); err != nil {
			return r, fmt.Errorf("decode broadcast %s: %w", d.ID, err)
		}
	}
	return r, nil
}

func (s *Store) readBroadcast(ctx context.Context, id string) (broadcastRecord, error) {
	d, err := s.GetDocument(ctx, broadcastCollection, id)
	if err != nil {
		return broadcastRecord{}, err
	}
	return decodeBroadcast(d)
}

// GetBroadcast returns a broadcast with its progress.
func (s *Store) GetBroadcast(ctx context.Context, id string) (webhook.Broadcast, error) {
	r, err := s.readBroadcast(ctx, id)
	return r.Broadcast, err
}

// ListBroadcasts lists broadcasts, last updated first.
func (s *Store) ListBroadcasts(ctx context.Context, paging webhook.Paging) (page webhook.Page[webhook.Broadcast], err error) {
	documents, err := s.ListDocuments(ctx, broadcastCollection, paging)
	if err != nil {
		return page, err
	}
	page.Next = documents.Next
	for _, d := range documents.Items {
		r, err := decodeBroadcast(d)
		if err != nil {
			return page, err
		}
		page.Items = append(page.Items, r.Broadcast)
	}
	return page, nil
}

// CancelBroadcast stops a running broadcast after its current step. It does not change a finished one.
func (s *Store) CancelBroadcast(ctx context.Context, id string) (webhook.Broadcast, error) {
	defer trySignal(s.signals.broadcastRequests)
	r, err := s.updateBroadcast(ctx, id, func(r *broadcastRecord) error {
		switch r.Status {
		case "":
			return scriptErrors["document_not_found"]
		case webhook.BroadcastRunning:
			r.finish(webhook.BroadcastCancelled)
			return nil
		default:
			return errBroadcastUnchanged
		}
	})
	return r.Broadcast, err
}

// listBroadcastJobs returns the jobs, oldest first.
func (s *Store) listBroadcastJobs(ctx context.Context) (jobs []*broadcastJob, err error) {
	err = forEachItem(
		func(paging webhook.Paging) (webhook.Page[Document], error) {
			return s.ListDocuments(ctx, broadcastJobCollection, paging)
		},
		func(d Document) error {
			job := new(broadcastJob)
			if err := json.Unmarshal(d.Body, job); err != nil {
				return fmt.Errorf("decode broadcast job %s: %w", d.ID, err)
			}
			jobs = append(jobs, job)
			return nil
		})
	slices.Reverse(jobs)
	return jobs, err
}

// importBroadcastJobs restarts the broadcasts that were running at the export. It must follow the import of all
// tenants, which have new positions in the list. The event's id prevents duplicates.
func (m *importer) importBroadcastJobs(ctx context.Context) error {
	for _, d := range m.broadcastJobs {
		var job broadcastJob
		if err := json.Unmarshal(d.Body, &job); err != nil {
			return fmt.Errorf("decode broadcast job %s: %w", d.ID, err)
		}
		_, err := m.store.updateBroadcast(ctx, job.Event.ID, func(r *broadcastRecord) error {
			if r.Status != webhook.BroadcastRunning {
				return errBroadcastUnchanged
			}
			r.BroadcastProgress, r.Cursor, r.IsScanned = webhook.BroadcastProgress{}, "", false
			r.StepCount++
			return nil
		})
		if err != nil {
			return err
		}
		if err := m.addDocument(ctx, d); err != nil {
			return err
		}
	}
	return nil
}
