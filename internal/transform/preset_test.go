package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
)

func encodePreset(t *testing.T, preset Preset, event *Event, message any) string {
	t.Helper()
	body, err := preset.Encode("acme", event)
	if err == nil && message != nil {
		err = json.Unmarshal(body, message, json.MatchCaseInsensitiveNames(true))
	}
	if err != nil {
		t.Fatalf("%s: %v", preset, err)
	}
	return string(body)
}

// listExtremeEvents returns events that are empty, or too large for a message in some dimension.
func listExtremeEvents() (events []*Event) {
	documents := []string{`null`, `{}`, `""`, `{"":{"":" "}," ":"\u200b","a":{}}`, `"\ud83d"`, `[` + strings.Repeat(`"<&>",`, 5000) + `1]`}
	for _, unit := range []string{"a", "&", "_", "漢", "😀", `\u0001`, `\"`, `\n`, "<", "@here"} {
		for _, repeatCount := range []int{1, 70, 5000} {
			text := strings.Repeat(unit, repeatCount)
			var members []string
			for index := range 30 {
				members = append(members, fmt.Sprintf(`"%s%d":"%s"`, text, index, text))
			}
			documents = append(documents, "{"+strings.Join(members, ",")+"}")
		}
	}
	for _, data := range documents {
		event := newEvent(data)
		event.ID, event.Type = strings.Repeat("i", 256), strings.Repeat("a_", 128)
		events = append(events, event)
	}
	return events
}

func checkLength(t *testing.T, name, text string, maxLength int) int {
	t.Helper()
	length := countCodeUnits(text)
	if strings.TrimSpace(text) == "" || length > maxLength {
		t.Errorf("%s %.40q has length %d; expected 1 to %d, not blank", name, text, length, maxLength)
	}
	return length
}

func TestChatPresetsStayWithinVendorLimits(t *testing.T) {
	t.Parallel()
	for _, event := range listExtremeEvents() {
		type textObject struct{ Text string }
		var slack struct {
			Blocks []struct {
				Text             textObject
				Fields, Elements []textObject
			}
		}
		encodePreset(t, Slack, event, &slack)
		checkLength(t, "the Slack header", slack.Blocks[0].Text.Text, 150)
		for _, block := range slack.Blocks {
			if len(block.Fields) > 10 {
				t.Errorf("a Slack section has %d fields; expected at most 10", len(block.Fields))
			}
			for _, field := range append(block.Fields, block.Elements...) {
				checkLength(t, "a Slack field", field.Text, 2000)
			}
		}

		var discord struct {
			Embeds []struct {
				Title  string
				Footer textObject
				Fields []struct{ Name, Value string }
			}
		}
		encodePreset(t, Discord, event, &discord)
		embed := discord.Embeds[0]
		total := checkLength(t, "the Discord title", embed.Title, 256) + checkLength(t, "the Discord footer", embed.Footer.Text, 2048)
		for _, field := range embed.Fields {
			total += checkLength(t, "a Discord name", field.Name, 256) + checkLength(t, "a Discord value", field.Value, 1024)
		}
		if total > 6000 || len(embed.Fields) > 25 {
			t.Errorf("the Discord embed has length %d and %d fields; expected at most 6000 and 25", total, len(embed.Fields))
		}

		if size := len(encodePreset(t, Teams, event, new(any))); size > 14_000 {
			t.Errorf("the Teams message for %.40s has %d bytes; expected at most 14000", event.Data, size)
		}
	}
}

func TestChatPresetsKeepEventTextLiteral(t *testing.T) {
	t.Parallel()
	event := newEvent(`{"customer": {"<b>": "@everyone <!channel> <@1> & *x* [a](https://e.test) {{DATE(1)}}\n# h\n1. i"}, "total": 1.10}`)
	for preset, expectedParts := range map[Preset][]string{
		Slack: {
			`{"emoji":false,"text":"customer.&lt;b&gt;: @` + "\u200b" + `everyone &lt;!channel&gt; &lt;@1&gt; &amp; *x* [a](https://e.test) {{DATE(1)}}\n# h\n1. i","type":"plain_text"}`,
			`"total: 1.10"`, `"mrkdwn":false`,
		},
		Discord: {
			`"@` + "\u200b" + `everyone \\<!channel\\> \\<@1\\> & \\*x\\* \\[a\\](https\\://e.test) {{DATE(1)}}\n\\# h\n1\\. i"`,
			`"customer.\\<b\\>"`, `"value":"1.10"`, `"allowed_mentions":{"parse":[]}`, `"title":"order.paid"`,
		},
		Teams: {"<\u200b@1>", "{{DATE\u200b(1)}}", `{"text":"1.10","type":"TextRun"}`, `"application/vnd.microsoft.card.adaptive"`},
	} {
		body := encodePreset(t, preset, event, nil)
		for _, expected := range expectedParts {
			if !strings.Contains(body, expected) {
				t.Errorf("%s: %s does not contain %s", preset, body, expected)
			}
		}
		for _, forbidden := range []string{"@everyone", `"type":"mrkdwn"`, `"type":"TextBlock"`} {
			if strings.Contains(body, forbidden) {
				t.Errorf("%s: %s contains %s", preset, body, forbidden)
			}
		}
	}
}

func TestCloudEventsPresetKeepsDataBytes(t *testing.T) {
	t.Parallel()
	const data = `{"z": 1,"a":[9007199254740993,1.10,-0],"s":"<a>&\u00e9é"}`
	actual, err := CloudEvents.Encode("auth0|7", newEvent(data))
	expected := `{"specversion":"1.0","id":"evt_1","source":"/tenants/auth0%7C7","type":"order.paid","time":"2027-01-02T18:00:00.000Z",` +
		`"datacontenttype":"application/json","data":` + data + `}`
	if err != nil || string(actual) != expected {
		t.Errorf("got %s, %v; expected %s", actual, err, expected)
	}
}
