// Package e2e tests Recapito's guarantees end to end, with the real binary, real Redis, and receivers on loopback.
//
// The tests validate every response against openapi.yaml. RECAPITO_TEST_REDIS_MODE=cluster runs them on a Redis Cluster, and
// RECAPITO_TEST_REDIS_SERVER on another server binary.
package e2e
