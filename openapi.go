// Package recapito holds the OpenAPI description of Recapito, an outbound webhook delivery service.
// The program is in cmd/recapito, the Go client in client, and what receivers need in signer.
package recapito

import _ "embed"

// OpenAPI is the text of openapi.yaml.
//
//go:embed openapi.yaml
var OpenAPI []byte
