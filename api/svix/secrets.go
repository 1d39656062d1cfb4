package svix

import (
	"net/http"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
	"github.com/recapito/recapito/signer"
)

var secretFields = fieldNames{"secret": "key", "overlap": "gracePeriodSeconds"}

type secretOut struct {
	Key string `json:"key"`
}

// normalizeSecret adds the prefix, which is optional in Svix's API. It returns "" for nil, which generates a secret.
func normalizeSecret(text *string) (string, error) {
	switch {
	case text == nil:
		return "", nil
	case strings.HasPrefix(*text, "whsk_"):
		return "", apperr.InvalidField("secret", "is an asymmetric key, which Recapito cannot import; expected whsec_ and base64")
	}
	return signer.SecretPrefix + strings.TrimPrefix(*text, signer.SecretPrefix), nil
}

func getSecret(c *requestContext) (response, error) {
	secret, err := c.Service.GetSecret(c.ctx, c.principal, c.tenant, c.getEndpointID())
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, secretOut{secret.Text})
}

// rotateSecret returns the secret, which SDKs from version 2.7 require. Earlier ones ignore the body.
func rotateSecret(c *requestContext) (response, error) {
	var in struct {
		Key                *string `json:"key"`
		GracePeriodSeconds *int32  `json:"gracePeriodSeconds"`
	}
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	text, err := normalizeSecret(in.Key)
	if err != nil {
		return response{}, err
	}
	overlap := webhook.DefaultOverlap
	if in.GracePeriodSeconds != nil {
		overlap = time.Duration(*in.GracePeriodSeconds) * time.Second
	}
	secret, err := c.Service.RotateSecret(c.ctx, c.principal, c.tenant, c.getEndpointID(), text, overlap)
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, secretOut{secret.Text})
}
