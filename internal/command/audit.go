package command

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"time"

	"github.com/recapito/recapito/internal/audit"
	"github.com/recapito/recapito/store"
)

// commandAuditTimeout is the time after which an unfinished command is recorded with an unknown outcome.
const commandAuditTimeout = time.Hour

// newCommandEntry returns an audit entry whose actor is the account and the host of this process.
func newCommandEntry(action string, details audit.Details) *audit.Entry {
	name := fmt.Sprint("uid ", os.Getuid())
	if account, err := user.Current(); err == nil {
		name = account.Username
	}
	if host, err := os.Hostname(); err == nil {
		name += "@" + host
	}
	return &audit.Entry{Action: action, Actor: audit.Actor{Type: audit.Command, Name: name}, Details: details}
}

// runAuditedCommand runs change with an audit entry. A command that fails may have done part of its work, so it has one too.
func runAuditedCommand(ctx context.Context, target *store.Store, entry *audit.Entry, change func() error) error {
	var changeErr error
	err := target.RunAudited(ctx, entry, commandAuditTimeout, func(context.Context) error {
		changeErr = change()
		entry.Details["is_complete"] = changeErr == nil
		return nil
	})
	if changeErr != nil {
		return changeErr
	} else if err != nil {
		return fmt.Errorf("write the audit entry %s: %w", entry.Action, err)
	}
	return nil
}

// recordCommandOrWarn is for recovery commands, which must also work on a store that accepts no writes.
func recordCommandOrWarn(ctx context.Context, target *store.Store, entry *audit.Entry) {
	if err := target.RecordAuditEntry(ctx, entry); err != nil {
		fmt.Fprintf(os.Stderr, "Warning: the audit entry %s was not written: %v\n", entry.Action, err)
	}
}
