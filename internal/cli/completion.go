package cli

import (
	"context"
	"iter"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

// Completion blocks the user's shell, so its duration and item count are bounded.
const (
	completionTimeout  = 2 * time.Second
	maxCompletionItems = 1000
)

// completeArguments completes each positional argument with the entry of completers for its parameter name.
func completeArguments(parameters []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, input string) ([]cobra.Completion, cobra.ShellCompDirective) {
		if len(args) < len(parameters) || strings.Contains(cmd.Use, "...") {
			name := strings.Trim(parameters[min(len(args), len(parameters)-1)], "[].")
			if complete, ok := completers[name]; ok {
				return complete(cmd, args, input)
			}
		}
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
}

var completers = map[string]cobra.CompletionFunc{
	"SUBSCRIPTION": completeSubscriptions,
	"TENANT":       completeTenants,
	"TYPE":         completeEventTypes,
	"FILE":         cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
	"BROADCAST":    completeFrom(listBroadcasts, func(b client.Broadcast) (string, string) { return b.ID, b.Type }),
	"KEY_ID":       completeFrom(listKeys, func(key client.APIKey) (string, string) { return key.ID, key.Name }),
	"EVENT": completeFrom(func(ctx context.Context, s *session) iter.Seq2[client.Event, error] {
		return s.tenant.Events(ctx, client.EventFilter{})
	}, func(event client.Event) (string, string) { return event.ID, event.Type }),
	"DELIVERY": completeFrom(func(ctx context.Context, s *session) iter.Seq2[client.Delivery, error] {
		return s.tenant.Deliveries(ctx, client.DeliveryFilter{})
	}, formatDeliveryCompletion),
	"LETTER": completeFrom(func(ctx context.Context, s *session) iter.Seq2[client.Delivery, error] {
		return s.tenant.DeadLetters(ctx, client.DeadLetterFilter{})
	}, formatDeliveryCompletion),
}

var (
	completeSubscriptions = completeFrom(listSubscriptions, func(sub client.Subscription) (string, string) { return sub.ID, sub.URL })
	completeEventTypes    = completeFrom(listEventTypes, func(t client.EventType) (string, string) { return t.Type, t.Description })
	completeTenants       = completeFrom(func(ctx context.Context, s *session) iter.Seq2[client.TenantSummary, error] {
		return s.api.Tenants(ctx, client.TenantFilter{})
	}, func(tenant client.TenantSummary) (string, string) { return tenant.Name, "" })
)

func formatDeliveryCompletion(d client.Delivery) (id, description string) {
	return d.ID, d.EventType + " to " + d.SubscriptionID
}

// completeFrom returns a completion function whose candidates come from a list endpoint.
func completeFrom[T any](list func(context.Context, *session) iter.Seq2[T, error], describe func(T) (name, description string)) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, input string) (completions []cobra.Completion, _ cobra.ShellCompDirective) {
		// Cobra skips hooks during completion, and the root's hook applies the environment variables.
		if cmd.Root().PersistentPreRunE(cmd, nil) != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		s := newSession(cmd)
		if s.initClient() != nil {
			return nil, cobra.ShellCompDirectiveError
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), completionTimeout)
		defer cancel()
		seen := 0
		for item, err := range list(ctx, s) {
			if seen++; err != nil || seen > maxCompletionItems {
				break
			}
			if name, description := describe(item); strings.HasPrefix(name, input) {
				completions = append(completions, cobra.CompletionWithDesc(escapeLine(name), escapeLine(description)))
			}
		}
		return completions, cobra.ShellCompDirectiveNoFileComp
	}
}

func registerFlagCompletion(cmd *cobra.Command, flag string, complete cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, complete); err != nil {
		panic(err) // the flag does not exist or already has a completion function
	}
}
