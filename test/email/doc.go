// Package email tests email to subscriptions' contacts against a real SMTP server on loopback.
package email
