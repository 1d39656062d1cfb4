package svix

import (
	"cmp"
	"net/http"
	"time"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

var applicationFields = fieldNames{"display_name": "name", "limits.delivery_rate.count": "throttleRate", "limits": "throttleRate"}

type applicationOut struct {
	ID        string            `json:"id"`
	UID       string            `json:"uid,omitempty"`
	Name      string            `json:"name"`
	Metadata  map[string]string `json:"metadata"`
	CreatedAt time.Time         `json:"createdAt"`
	UpdatedAt time.Time         `json:"updatedAt"`
	throttleOut
}

func newApplicationOut(tenant webhook.Tenant) *applicationOut {
	return &applicationOut{
		ID: tenant.Name, UID: deriveUID(tenant.Name), Name: cmp.Or(tenant.DisplayName, tenant.Name), Metadata: tenant.Metadata,
		CreatedAt: tenant.CreatedAt, UpdatedAt: tenant.UpdatedAt, throttleOut: newThrottleOut(tenant.Limits.DeliveryRate),
	}
}

// applicationIn is the body of POST, PUT and PATCH.
type applicationIn struct {
	UID      *string                     `json:"uid"`
	Name     optional[string]            `json:"name"`
	Metadata optional[map[string]string] `json:"metadata"`
	throttleFields
}

func (in *applicationIn) applyTo(settings *webhook.TenantSettings) error {
	if in.Name.isSet && in.Name.value == "" {
		return apperr.InvalidField("name", "is required, and must not be empty")
	}
	in.Name.assignTo(&settings.DisplayName)
	in.Metadata.assignTo(&settings.Metadata)
	return in.applyRate(&settings.Limits.DeliveryRate)
}

// replaceFields keeps the limits that this API cannot set.
func (in *applicationIn) replaceFields(settings *webhook.TenantSettings) error {
	in.Name.isSet, in.Metadata.isSet, in.ThrottleRate.isSet = true, true, true
	return in.applyTo(settings)
}

func (c *requestContext) loadTenant() (webhook.Tenant, error) {
	tenant, err := c.Service.GetTenant(c.ctx, c.principal, c.tenant)
	return tenant, c.renameTenantNotFound(err)
}

func (c *requestContext) renameTenantNotFound(err error) error {
	if apperr.HasKind(err, apperr.NotFound) {
		return newNotFoundError("application", c.tenant)
	}
	return err
}

func (c *requestContext) createTenant(name string, in *applicationIn) (webhook.Tenant, error) {
	settings := webhook.TenantSettings{RequestFormat: webhook.SvixFormat}
	if err := in.replaceFields(&settings); err != nil {
		return webhook.Tenant{}, err
	}
	return c.Service.CreateTenant(c.ctx, c.principal, name, settings)
}

// createMissingApplication handles the field application of a request to an application that does not exist.
func (c *requestContext) createMissingApplication(in *applicationIn) error {
	switch {
	case in == nil:
		return newNotFoundError("application", c.tenant)
	case in.UID == nil || *in.UID != c.tenant:
		return apperr.InvalidField("application.uid", "must equal the id in the path, %q", c.tenant)
	}
	if _, err := c.createTenant(c.tenant, in); !apperr.HasKind(err, apperr.Conflict) {
		return err
	}
	return nil // a concurrent request created it
}

func listApplications(c *requestContext) (response, error) {
	filter := webhook.TenantFilter{HideReserved: true, OldestFirst: c.query.Get("order") != "descending"}
	return collectPage(c.query.paging,
		func(paging webhook.Paging) (webhook.Page[webhook.Tenant], error) {
			return c.Service.ListTenants(c.ctx, c.principal, filter, paging)
		},
		func(tenant webhook.Tenant) (*applicationOut, error) {
			if tenant.Subscriptions == 0 && c.query.isTrue("exclude_apps_with_no_endpoints") {
				return nil, errFilteredOut
			}
			return newApplicationOut(tenant), nil
		})
}

func getApplication(c *requestContext) (response, error) {
	tenant, err := c.loadTenant()
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, newApplicationOut(tenant))
}

func createApplication(c *requestContext) (response, error) {
	var in applicationIn
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	if in.UID == nil {
		var existing webhook.Tenant
		id, exists, err := c.resolveNewID("app", func(id string) (_ time.Time, err error) {
			existing, err = c.Service.GetTenant(c.ctx, c.principal, id)
			return existing.CreatedAt, err
		})
		if err != nil {
			return response{}, err
		} else if exists {
			return newJSONResponse(http.StatusCreated, newApplicationOut(existing))
		}
		in.UID = &id
	}
	name := *in.UID
	if err := webhook.CheckTenantName("uid", name); err != nil {
		return response{}, err
	}
	tenant, err := c.createTenant(name, &in)
	exists := apperr.HasKind(err, apperr.Conflict)
	switch {
	case exists && c.query.isTrue("get_if_exists"):
		tenant, err = c.Service.GetTenant(c.ctx, c.principal, name)
	case exists:
		err = newExistsError("application", name)
	}
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(httprequest.SelectUpsertStatus(!exists), newApplicationOut(tenant))
}

func upsertApplication(c *requestContext) (response, error) {
	in, err := c.decodeApplicationChange()
	if err != nil {
		return response{}, err
	}
	tenant, err := c.createTenant(c.tenant, &in)
	isCreated := err == nil
	if apperr.HasKind(err, apperr.Conflict) {
		tenant, err = c.Service.EditTenant(c.ctx, c.principal, c.tenant, in.replaceFields)
	}
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(httprequest.SelectUpsertStatus(isCreated), newApplicationOut(tenant))
}

func patchApplication(c *requestContext) (response, error) {
	in, err := c.decodeApplicationChange()
	if err != nil {
		return response{}, err
	}
	tenant, err := c.Service.EditTenant(c.ctx, c.principal, c.tenant, in.applyTo)
	if err != nil {
		return response{}, c.renameTenantNotFound(err)
	}
	return newJSONResponse(http.StatusOK, newApplicationOut(tenant))
}

func (c *requestContext) decodeApplicationChange() (in applicationIn, err error) {
	if err = c.decodeBody(&in); err == nil && in.UID != nil && *in.UID != c.tenant {
		err = newImmutableUIDError(*in.UID, c.tenant)
	}
	return in, err
}

func deleteApplication(c *requestContext) (response, error) {
	return noContent, c.renameTenantNotFound(c.Service.DeleteTenant(c.ctx, c.principal, c.tenant))
}
