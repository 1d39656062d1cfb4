package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
)

// The signatures of method expressions on client.Tenant, such as client.Tenant.Event and client.Tenant.Resend.
type (
	fetchFunc[T any] func(t client.Tenant, ctx context.Context, id string) (T, error)
	mutateFunc       func(t client.Tenant, ctx context.Context, id string) error
)

// newGetCommand returns a command that fetches and prints the resource whose id is its argument.
func newGetCommand[T any](use, short, example string, get fetchFunc[T], describe func(*session, T)) *cobra.Command {
	return withAliases(newCommand(use, short, example, func(ctx context.Context, s *session, args []string) error {
		return newResultPrinter(s, describe)(get(s.tenant, ctx, args[0]))
	}), "show", "view")
}

// newResultPrinter returns a function that takes the results of an API call, and prints the value or returns the error.
func newResultPrinter[T any](s *session, describe func(*session, T)) func(T, error) error {
	return func(value T, err error) error {
		if err != nil {
			return err
		}
		return s.printResult(value, func() { describe(s, value) })
	}
}

// discardResult adapts a fetchFunc to a mutateFunc.
func discardResult[T any](call fetchFunc[T]) mutateFunc {
	return func(t client.Tenant, ctx context.Context, id string) error {
		_, err := call(t, ctx, id)
		return err
	}
}

// newForEachCommand returns a command that calls mutate for each argument, and stops at the first error.
func newForEachCommand(use, short, example, pastTense, noun string, mutate mutateFunc) *cobra.Command {
	return newCommand(use, short, example, func(ctx context.Context, s *session, ids []string) error {
		return s.mutateEach(ctx, ids, pastTense, noun, mutate)
	})
}

func (s *session) mutateEach(ctx context.Context, ids []string, pastTense, noun string, mutate mutateFunc) error {
	for _, id := range ids {
		if err := mutate(s.tenant, ctx, id); err != nil {
			return err
		}
		if err := s.printChange(pastTense, noun, id); err != nil {
			return err
		}
	}
	return nil
}
