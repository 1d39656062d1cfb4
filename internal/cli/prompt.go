package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
)

var errDeclined = errors.New("nothing was changed")

// withYesFlag adds --yes, which skips the prompt of session.confirm.
func withYesFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolP("yes", "y", false, "skip the confirmation prompt")
	return cmd
}

// confirm prompts for an operation such as "delete tenant acme". If stdin is not a terminal, it requires --yes.
func (s *session) confirm(ctx context.Context, format string, args ...any) error {
	if s.getFlag("yes") == "true" {
		return nil
	}
	operation := escapeLine(fmt.Sprintf(format, args...))
	if !isTerminal(os.Stdin) {
		return usageError{fmt.Errorf("this would %s; stdin is not a terminal, so --yes is required", operation)}
	}
	fmt.Fprintf(os.Stderr, "%s? [y/N] ", capitalize(operation))
	reply, err := readWithContext(ctx, func() (string, error) {
		line, _ := bufio.NewReader(os.Stdin).ReadString('\n') // EOF declines
		return strings.ToLower(strings.TrimSpace(line)), nil
	})
	if err == nil && reply != "y" && reply != "yes" {
		return errDeclined
	}
	return err
}

// readWithContext returns when read does or when ctx is cancelled. A cancelled read keeps its goroutine until the process exits.
func readWithContext[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return *new(T), ctx.Err()
	}
}
