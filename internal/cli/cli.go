// Package cli implements the commands that call the REST API through package client, and the tools for developing
// a receiver. Each command is in the file of the same name.
package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"
)

// Commands returns the client commands.
func Commands() []*cobra.Command {
	commands := []*cobra.Command{
		newPublishCommand(), newSubscriptionsCommand(), newEventsCommand(), newDeliveriesCommand(), newDeadLettersCommand(),
		newListenCommand(), newVerifyCommand(), newKeysCommand(), newPortalCommand(), newAuditCommand(), newUsageCommand(),
	}
	acrossTenants := []*cobra.Command{newStatusCommand(), newBroadcastsCommand(), newTenantsCommand(), newInvalidMessagesCommand(), newEventTypesCommand(), newSubscriptionDefaultsCommand()}
	commands = append(commands, acrossTenants...)
	for _, cmd := range commands {
		addSessionFlags(cmd)
	}
	for _, cmd := range acrossTenants {
		cmd.PersistentFlags().Lookup("tenant").Hidden = true // accepted, so that a script can pass it to every command
	}
	return append(commands, newReceiveCommand()) // calls no API, so it has no session flags
}

// An action is the body of a command. It runs after flag parsing.
type action func(ctx context.Context, s *session, args []string) error

// newCommand returns a leaf command that calls the API. Its arguments are validated and completed according to the
// parameter names in use, where [NAME] is optional and NAME... is variadic.
func newCommand(use, short, example string, run action) *cobra.Command {
	parameters := strings.Fields(use)[1:]
	return &cobra.Command{
		Use:               use,
		Short:             short,
		Example:           indentExample(example),
		Args:              func(cmd *cobra.Command, args []string) error { return checkArguments(cmd, parameters, args) },
		ValidArgsFunction: completeArguments(parameters),
		RunE: func(cmd *cobra.Command, args []string) error {
			s := newSession(cmd)
			if err := s.initClient(); err != nil {
				return err
			}
			return s.withHint(run(cmd.Context(), s, args))
		},
	}
}

func indentExample(example string) string {
	return "  " + strings.ReplaceAll(strings.TrimSpace(example), "\n", "\n  ")
}

func checkArguments(cmd *cobra.Command, parameters, args []string) error {
	switch {
	case len(args) < len(parameters) && !strings.HasPrefix(parameters[len(args)], "["):
		return usageErrorf(cmd, "%s is missing", strings.TrimSuffix(parameters[len(args)], "..."))
	case len(args) > len(parameters) && !strings.Contains(cmd.Use, "..."):
		return usageErrorf(cmd, "unexpected argument %.60q", args[len(parameters)])
	}
	return nil
}

// newGroup returns a parent command. Its examples are the first example of each subcommand.
func newGroup(name, short string, commands ...*cobra.Command) *cobra.Command {
	var examples []string
	for _, cmd := range commands {
		first, _, _ := strings.Cut(cmd.Example, "\n")
		examples = append(examples, first)
	}
	parent := &cobra.Command{Use: name, Short: short, Example: strings.Join(examples, "\n")}
	parent.AddCommand(commands...)
	MakeGroup(parent)
	return parent
}

// MakeGroup makes a parent command print its help when it has no arguments, and reject an unknown subcommand.
func MakeGroup(cmd *cobra.Command) {
	cmd.Args, cmd.RunE, cmd.SuggestionsMinimumDistance = cobra.ArbitraryArgs, runGroup, 2
	cmd.Flags().SetInterspersed(false) // report an unknown subcommand before its unknown flags
}

func runGroup(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	if suggestions := cmd.SuggestionsFor(args[0]); len(suggestions) > 0 {
		return usageErrorf(cmd, "unknown command %.60q (did you mean %s?)", args[0], strings.Join(suggestions, " or "))
	}
	return usageErrorf(cmd, "unknown command %.60q", args[0])
}

func withAliases(cmd *cobra.Command, aliases ...string) *cobra.Command {
	cmd.Aliases = aliases
	return cmd
}
