// Package signer signs webhooks and verifies them, in each of Recapito's seven signature schemes.
// It needs only the standard library, so receivers can import it.
//
// A receiver wraps its handler in [Verifier.Middleware], or calls [Verify] on the raw body.
// A sender calls [Sign].
package signer
