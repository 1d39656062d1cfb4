// Package webhook defines the domain types (events, subscriptions, deliveries and attempts),
// parses and validates them, and builds signed requests. It depends on neither the store nor the API.
package webhook
