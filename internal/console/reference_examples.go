package console

import (
	"slices"
	"strings"
)

// exampleSetup makes an operation's example succeed when the examples run in the order of the page.
type exampleSetup struct {
	commands []string // shell commands that precede the example
	query    string   // for an operation that requires one of several parameters
	// isConditional runs the example only if commands found an ID.
	isConditional bool
	// A deletion gets a resource of its own in place of the one that later examples use.
	sharedName, ownName string
}

const exampleTenant = "/v1/tenants/acme"

var exampleSetups = func() map[string]exampleSetup {
	post := func(path, body string) string { return formatCurlCommand("POST", path, true, body) }
	setID := func(command, filter string) []string {
		return []string{"ID=$(" + command + " | jq -r '" + filter + "')"}
	}
	selectNewest := func(path string) exampleSetup {
		return exampleSetup{commands: setID(formatCurlCommand("GET", exampleTenant+path, true, ""), ".items[0].id")}
	}
	// Only an event source can create an invalid message.
	invalidMessage := exampleSetup{commands: setID(formatCurlCommand("GET", "/v1/invalid-messages", true, ""), ".items[0].id // empty"), isConditional: true}
	return map[string]exampleSetup{
		"getInvalidMessage": invalidMessage, "discardInvalidMessage": invalidMessage, "retryInvalidMessage": invalidMessage,

		"deleteSubscription": {
			commands:   []string{post(exampleTenant+"/subscriptions", `{"id": "old-shop", "url": "https://shop.example.com/old"}`)},
			sharedName: "shop", ownName: "old-shop",
		},
		"deleteTenant": {
			commands:   []string{post("/v1/tenants/old-customer/events", `{"type": "order.paid", "data": {"order": 1}}`)},
			sharedName: "acme", ownName: "old-customer",
		},
		"listAllEvents":  {query: "?tag=order:42"},
		"listDeliveries": {commands: []string{post(exampleTenant+"/events", `{"type": "order.paid", "data": {"order": 44, "total": 250}}`)}},
		"getDelivery":    selectNewest("/deliveries"),
		"resendDelivery": selectNewest("/deliveries"),
		"listDeadLetters": {commands: []string{
			"# Create two dead letters, with a transformation that always fails.",
			post(exampleTenant+"/subscriptions", `{"id": "broken", "url": "https://shop.example.com/broken", "event_types": ["demo"], "transform": {"expression": "data.missing"}}`),
			post(exampleTenant+"/events/batch", `{"events": [{"type": "demo", "data": {}}, {"type": "demo", "data": {}}]}`),
			"sleep 1",
		}},
		"getDeadLetter":     selectNewest("/dead-letters"),
		"discardDeadLetter": selectNewest("/dead-letters"),
		"redriveDeadLetter": selectNewest("/dead-letters"),
		"getEventType":      {commands: []string{formatCurlCommand("PUT", "/v1/event-types/order.paid", true, `{"description": "An order was paid."}`)}},
		"revokeApiKey":      {commands: setID(post("/v1/api-keys", `{"name": "temporary", "role": "read"}`), ".id")},
	}
}()

// formatExample returns the shell commands of an operation's example.
func formatExample(operationID, method, path string, authenticated bool, body string) string {
	setup := exampleSetups[operationID]
	if setup.ownName != "" {
		path = strings.TrimSuffix(path, setup.sharedName) + setup.ownName
	}
	command := formatCurlCommand(method, path+setup.query, authenticated, body)
	if setup.isConditional {
		command = `[ -z "$ID" ] || ` + command
	}
	return strings.Join(slices.Concat(setup.commands, []string{command}), "\n")
}
