package cli

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/transform"
)

func addTransformFlags(cmd *cobra.Command) {
	var presets []string
	for _, preset := range transform.ListPresets() {
		presets = append(presets, string(preset))
	}
	cmd.Flags().String("transform", "", "compute the body with a CEL `expression` over id, type, timestamp, tags and data, or with the one in @FILE")
	cmd.Flags().String("preset", "", "compute the body with a `preset`: "+strings.Join(presets, ", "))
	registerFlagCompletion(cmd, "preset", cobra.FixedCompletions(presets, cobra.ShellCompDirectiveNoFileComp))
}

// readTransformFlags returns the zero Transform if neither --transform nor --preset is set.
func (s *session) readTransformFlags(ctx context.Context) (client.Transform, error) {
	selected := client.Transform{Expression: s.getFlag("transform"), Preset: s.getFlag("preset")}
	if path, ok := strings.CutPrefix(selected.Expression, "@"); ok {
		content, err := readText(ctx, path)
		if err != nil {
			return selected, err
		}
		selected.Expression = strings.TrimRight(string(normalizeLineEndings(content)), " \t\n")
	}
	switch {
	case s.isFlagSet("transform") && s.isFlagSet("preset"):
		return selected, usageErrorf(s.cmd, "both --transform and --preset are set; expected one of them")
	case (s.isFlagSet("transform") || s.isFlagSet("preset")) && selected == client.Transform{}:
		return selected, usageErrorf(s.cmd, "--transform or --preset is empty; to remove a transformation, use --set transform=null")
	}
	return selected, nil
}

// addTransformToPatch applies --transform or --preset to patch.
func (s *session) addTransformToPatch(ctx context.Context, patch client.Patch) error {
	selected, err := s.readTransformFlags(ctx)
	if selected.Expression != "" {
		patch["transform"] = client.Patch{"expression": selected.Expression, "preset": nil}
	} else if selected.Preset != "" {
		patch["transform"] = client.Patch{"expression": nil, "preset": selected.Preset}
	}
	return err
}

func newPreviewCommand() *cobra.Command {
	var options client.PreviewOptions
	cmd := newCommand("preview SUBSCRIPTION", "Show the request for an event, without sending it", `
recapito subscriptions preview shop --type order.paid --data '{"total": 42}'
recapito subscriptions preview shop --event order-42 --transform '{"text": "Paid: %s".format([data.total])}'`,
		func(ctx context.Context, s *session, args []string) (err error) {
			if options.Data, err = s.readJSONFlag(ctx, "data"); err != nil {
				return err
			}
			if options.Transform, err = s.readTransformFlags(ctx); err != nil {
				return err
			}
			return newResultPrinter(s, describePreview)(s.tenant.PreviewSubscription(ctx, args[0], options))
		})
	addNonEmptyFlag(cmd, &options.EventID, "event", "the `id` of a stored event, in place of a sample")
	addTypeFlag(cmd, &options.Type, "the sample's type (default: recapito.test)")
	cmd.Flags().StringP("data", "d", "", "the sample's data: `JSON` or @FILE (default: the type's example in the catalog)")
	cmd.Flags().StringArrayVar(&options.Tags, "tag", nil, "a `tag` of the sample")
	addTransformFlags(cmd)
	addNonEmptyFlag(cmd, &options.Body.Encoding, "encoding", "the body's `encoding`: json or form (default: the subscription's)")
	return cmd
}

func describePreview(s *session, preview client.Preview) {
	s.printf("%s %s", preview.Method, preview.URL)
	for _, name := range slices.Sorted(maps.Keys(preview.Headers)) {
		s.printf("%s: %s", name, preview.Headers[name])
	}
	s.write("\n" + escapeBlock(preview.Body) + "\n")
}
