package transform

import (
	"regexp"
	"slices"
	"strings"
)

// Slack reads mentions and links only between < and >, and applies no other markup to plain_text.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

const maxSlackSectionFields = 10

// buildSlackMessage returns a Block Kit message for an incoming webhook.
func buildSlackMessage(event *Event) jsonObject {
	content := summarize(event, slackEscaper.Replace)
	newText := func(text string) jsonObject { return jsonObject{"type": "plain_text", "text": text, "emoji": false} }
	blocks := []jsonObject{{"type": "header", "text": newText(content.title)}}
	for chunk := range slices.Chunk(content.fields, maxSlackSectionFields) {
		var fields []jsonObject
		for _, field := range chunk {
			fields = append(fields, newText(field.name+": "+field.value))
		}
		blocks = append(blocks, jsonObject{"type": "section", "fields": fields})
	}
	blocks = append(blocks, jsonObject{"type": "context", "elements": []jsonObject{newText(content.footer)}})
	return jsonObject{"text": content.title, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false, "blocks": blocks}
}

var (
	discordEscaper = strings.NewReplacer(
		`\`, `\\`, "*", `\*`, "_", `\_`, "~", `\~`, "`", "\\`", "|", `\|`, "<", `\<`, ">", `\>`, "[", `\[`, "]", `\]`, "://", `\://`)
	discordBlockMarker = regexp.MustCompile(`(?m)^([ \t]*)(?:([-+#])|(\d+)(\.\s))`) // a heading or a list item
)

func escapeDiscordMarkdown(text string) string {
	return discordBlockMarker.ReplaceAllString(discordEscaper.Replace(text), `${1}${3}\${2}${4}`)
}

// buildDiscordMessage returns a message with one embed.
func buildDiscordMessage(event *Event) jsonObject {
	const maxInlineLength = 40
	content := summarize(event, escapeDiscordMarkdown)
	var fields []jsonObject
	for _, field := range content.fields {
		fields = append(fields, jsonObject{"name": field.name, "value": field.value, "inline": len(field.value) <= maxInlineLength})
	}
	return jsonObject{
		"embeds":           []jsonObject{{"title": content.title, "fields": fields, "footer": jsonObject{"text": content.footer}}},
		"allowed_mentions": jsonObject{"parse": []string{}},
	}
}

// A TextRun has no Markdown, but expands {{DATE(…)}} and {{TIME(…)}}. A zero-width space disables those and <at> mentions.
var teamsEscaper = strings.NewReplacer("DATE(", "DATE\u200b(", "TIME(", "TIME\u200b(", "<", "<\u200b")

// buildTeamsMessage returns an Adaptive Card for a Teams workflow.
func buildTeamsMessage(event *Event) jsonObject {
	content := summarize(event, teamsEscaper.Replace)
	newBlock := func(runs ...jsonObject) jsonObject {
		for _, run := range runs {
			run["type"] = "TextRun"
		}
		return jsonObject{"type": "RichTextBlock", "inlines": runs}
	}
	blocks := []jsonObject{newBlock(jsonObject{"text": content.title, "size": "Medium", "weight": "Bolder"})}
	for _, field := range content.fields {
		blocks = append(blocks, newBlock(jsonObject{"text": field.name + ": ", "weight": "Bolder"}, jsonObject{"text": field.value}))
	}
	blocks = append(blocks, newBlock(jsonObject{"text": content.footer, "size": "Small", "isSubtle": true}))
	return jsonObject{"type": "message", "attachments": []jsonObject{{
		"contentType": "application/vnd.microsoft.card.adaptive",
		"content":     jsonObject{"$schema": "http://adaptivecards.io/schemas/adaptive-card.json", "type": "AdaptiveCard", "version": "1.2", "body": blocks},
	}}}
}
