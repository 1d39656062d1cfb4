package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"github.com/recapito/recapito/client"
	"github.com/recapito/recapito/internal/strictjson"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
)

// addSettingsFlags adds the flags for subscription settings. Common settings have dedicated flags; --set covers all.
func addSettingsFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringSliceP("events", "e", nil, "the event `types` to send: exact, order.* or *")
	flags.String("filter", "", "a CEL `condition` over type, tags and data, such as 'data.total > 100'")
	addChoiceFlag(cmd, new(string), "method", "the HTTP method", "POST", "PUT", "PATCH")
	flags.IntSlice("success-statuses", nil, "the status `codes` that complete a delivery, besides every 2xx unless one is listed")
	addFormatFlags(cmd)
	registerFlagCompletion(cmd, "events", completeEventTypes)
}

// addFormatFlags adds the flags that subscriptions and the subscription defaults share.
func addFormatFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.String("content-type", "", "the Content-Type of requests, a media `type` such as application/json")
	flags.StringSlice("signature", nil, "the `schemes` to sign with, or none: "+strings.Join(listSchemeNames(), ", "))
	flags.StringArrayP("header", "H", nil, "a `'Name: value'` to send with each request")
	flags.Uint("batch", 0, "send a JSON array of up to this `number` of events in each request; 0 turns batching off")
	addTransformFlags(cmd)
	flags.StringArray("set", nil, "any setting as `path=value`, such as retry.base=1s; the value may be JSON, @FILE, or null for the default")
	flags.String("settings", "", "settings in the API's format: `JSON` or @FILE")
	registerFlagCompletion(cmd, "signature", cobra.FixedCompletions(append(listSchemeNames(), "none"), cobra.ShellCompDirectiveNoFileComp))
}

func addRetryScheduleFlag(cmd *cobra.Command) {
	cmd.Flags().StringSlice("retry-schedule", nil, "the `delays` after each failure, such as 5s,5m,30m,2h")
}

func listSchemeNames() (names []string) {
	for _, scheme := range signer.Schemes() {
		names = append(names, string(scheme))
	}
	return names
}

// buildSettingsPatch converts the settings flags to a JSON merge patch. Other flags take precedence over --settings.
func (s *session) buildSettingsPatch(ctx context.Context) (client.Patch, error) {
	patch := client.Patch{}
	if text, err := s.readJSONFlag(ctx, "settings"); err != nil {
		return nil, err
	} else if text != nil && (text[0] != '{' || json.Unmarshal(text, &patch) != nil) {
		return nil, usageErrorf(s.cmd, `--settings must be a JSON object, such as {"timeout": "5s"}`)
	}

	flags := s.cmd.Flags()
	for flag, field := range map[string]string{
		"endpoint": "url", "description": "description", "filter": "filter",
		"method": "method", "content-type": "content_type", "http-version": "http_version",
	} {
		if s.isFlagSet(flag) {
			patch[field] = s.getFlag(flag)
		}
	}
	if s.isFlagSet("ordered") {
		patch["ordered"] = s.getFlag("ordered") == "true"
	}
	if maxEvents, _ := flags.GetUint("batch"); maxEvents > 0 {
		setPath(patch, []string{"batch", "max_events"}, maxEvents)
	} else if s.isFlagSet("batch") {
		patch["batch"] = nil
	}
	for flag, field := range map[string]string{
		"events": "event_types", "signature": "signatures", "retry-schedule": "retry.schedule", "contact-emails": "contact_emails",
	} {
		if words, _ := flags.GetStringSlice(flag); s.isFlagSet(flag) {
			setPath(patch, splitSettingPath(field), strings.Fields(strings.Join(words, " ")))
		}
	}
	if statuses, _ := flags.GetIntSlice("success-statuses"); s.isFlagSet("success-statuses") {
		patch["success_statuses"] = statuses
	}
	if s.getFlag("signature") == "[none]" {
		patch["signatures"] = []string{}
	}

	if err := s.addTransformToPatch(ctx, patch); err != nil {
		return nil, err
	}

	headers, _ := flags.GetStringArray("header")
	for _, header := range headers {
		name, value, ok := strings.Cut(header, ":")
		if !ok {
			return nil, usageErrorf(s.cmd, "--header must have the form 'Name: value'")
		}
		setPath(patch, []string{"headers", strings.TrimSpace(name)}, strings.TrimSpace(value))
	}
	assignments, _ := flags.GetStringArray("set")
	for _, assignment := range assignments {
		if err := s.applyAssignment(ctx, patch, assignment); err != nil {
			return nil, err
		}
	}
	return patch, nil
}

func (s *session) applyAssignment(ctx context.Context, patch client.Patch, assignment string) error {
	name, text, ok := strings.Cut(assignment, "=")
	if !ok || name == "" {
		return usageErrorf(s.cmd, "--set must have the form path=value, such as retry.base=1s")
	}
	var value any = text
	if file, ok := strings.CutPrefix(text, "@"); ok {
		content, err := readText(ctx, file)
		if err != nil {
			return err
		}
		if value = string(bytes.TrimSpace(normalizeLineEndings(content))); value == "" {
			return usageErrorf(s.cmd, "--set %s: the file is empty; to remove the value, use --set %s=null", assignment, name)
		}
	} else if text == "null" || !textSettingPattern.MatchString(name) && json.Valid([]byte(text)) {
		value = json.RawMessage(text)
	}
	setPath(patch, splitSettingPath(name), value)
	return nil
}

func setPath(patch client.Patch, path []string, value any) {
	if len(path) == 1 {
		patch[path[0]] = value
		return
	}
	inner, ok := patch[path[0]].(client.Patch)
	if !ok {
		inner = client.Patch{}
		patch[path[0]] = inner
	}
	setPath(inner, path[1:], value)
}

// splitSettingPath splits at the dots between nesting levels. The last name, such as a metadata key, may contain dots.
func splitSettingPath(name string) []string {
	if strings.HasPrefix(name, "oauth2.params.") {
		return strings.SplitN(name, ".", 3)
	}
	return strings.SplitN(name, ".", 2)
}

// textSettingPattern matches the paths of string settings whose value may look like a JSON number or boolean.
var textSettingPattern = regexp.MustCompile(`^(metadata\.|transform\.|headers\.|oauth2\.params\.|oauth2\.client_(id|secret)$|http_version$)`)

func mergePatch(base any, patch client.Patch) ([]byte, error) {
	baseText, err := json.Marshal(base)
	if err != nil {
		return nil, err
	}
	patchText, err := json.Marshal(patch)
	if err != nil {
		return nil, err
	}
	return strictjson.MergePatch(baseText, patchText)
}

// applyPatch merges patch into base with the server's parser, so an invalid field gets the server's error message.
func applyPatch(base any, patch client.Patch) (settings webhook.Settings, err error) {
	merged, err := mergePatch(base, patch)
	if err != nil {
		return settings, err
	}
	// ParseSubscriptionRequest also accepts id and secret, which are not settings, so reject those first.
	if err := strictjson.Decode(merged, &settings); err != nil {
		return settings, err
	}
	parsed, err := webhook.ParseSubscriptionRequest(merged)
	return parsed.Settings, err
}
