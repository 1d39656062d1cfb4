package auth

import (
	"context"
	"crypto/rand"
)

type tokenSeedKey struct{}

// WithTokenSeed makes the creation of one API key or portal link idempotent: every call with the same seed returns the
// same credential. seed becomes part of the token, so it must come from rand.Text and stay secret.
func WithTokenSeed(ctx context.Context, seed string) context.Context {
	return context.WithValue(ctx, tokenSeedKey{}, seed)
}

func getTokenSeed(ctx context.Context) string {
	if seed, _ := ctx.Value(tokenSeedKey{}).(string); seed != "" {
		return seed
	}
	return rand.Text()
}
