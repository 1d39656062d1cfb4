package webhook

import (
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/strictjson"
)

// ParseTenantSettings parses the JSON of TenantSettings. It ignores the read-only fields of Tenant, so that a GET
// response can be edited and sent back.
func ParseTenantSettings(body []byte, tenant string) (TenantSettings, error) {
	var fields Tenant
	if err := strictjson.Decode(body, &fields); err != nil {
		return TenantSettings{}, err
	}
	if fields.Name != "" && fields.Name != tenant {
		return TenantSettings{}, apperr.InvalidField("name", "is %.128q; expected %q, as in the path, because only display_name can change", fields.Name, tenant)
	}
	return fields.TenantSettings, nil
}
