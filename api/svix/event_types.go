package svix

import (
	"cmp"
	"net/http"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/recapito/recapito/api/internal/httprequest"
	"github.com/recapito/recapito/internal/service"
)

var eventTypeFields = fieldNames{"type": "name", "group": "groupName"}

type eventTypeOut struct {
	Name        string                    `json:"name"`
	Description string                    `json:"description"`
	Archived    bool                      `json:"archived"`
	Deprecated  bool                      `json:"deprecated"`
	GroupName   string                    `json:"groupName,omitempty"`
	Schemas     map[string]jsontext.Value `json:"schemas,omitzero"`
	CreatedAt   time.Time                 `json:"createdAt"`
	UpdatedAt   time.Time                 `json:"updatedAt"`
}

func newEventTypeOut(entry service.AnnotatedEventType) eventTypeOut {
	annotations := entry.Annotations
	out := eventTypeOut{
		Name: entry.Type, Description: entry.Description, Archived: annotations.Archived, Deprecated: annotations.Deprecated,
		GroupName: annotations.Group, Schemas: annotations.Schemas, CreatedAt: cmp.Or(annotations.CreatedAt, entry.UpdatedAt), UpdatedAt: entry.UpdatedAt,
	}
	if out.Schemas == nil && entry.Schema.Kind() == '{' {
		out.Schemas = map[string]jsontext.Value{"1": entry.Schema}
	}
	return out
}

// eventTypeIn is the body of PUT and PATCH.
type eventTypeIn struct {
	Description  optional[string]                    `json:"description"`
	Archived     optional[bool]                      `json:"archived"`
	Deprecated   optional[bool]                      `json:"deprecated"`
	GroupName    optional[string]                    `json:"groupName"`
	Schemas      optional[map[string]jsontext.Value] `json:"schemas"`
	FeatureFlag  unsupported                         `json:"featureFlag"`
	FeatureFlags unsupported                         `json:"featureFlags"`
	Translations unsupported                         `json:"descriptionTranslations"`
}

func (in *eventTypeIn) applyTo(entry *service.AnnotatedEventType) {
	in.Description.assignTo(&entry.Description)
	in.Archived.assignTo(&entry.Annotations.Archived)
	in.Deprecated.assignTo(&entry.Annotations.Deprecated)
	in.GroupName.assignTo(&entry.Annotations.Group)
	in.Schemas.assignTo(&entry.Annotations.Schemas)
}

// replaceFields keeps the enforced schema and the example, which this API cannot set.
func (in *eventTypeIn) replaceFields(entry *service.AnnotatedEventType) error {
	entry.Annotations = service.EventTypeAnnotations{CreatedAt: entry.Annotations.CreatedAt}
	in.applyTo(entry)
	return checkRequired("description", in.Description.isSet)
}

func listEventTypes(c *requestContext) (response, error) {
	entries, err := c.Service.ListAnnotatedEventTypes(c.ctx, c.principal)
	if err != nil {
		return response{}, err
	}
	var items []eventTypeOut
	for _, entry := range entries {
		out := newEventTypeOut(entry)
		if !c.query.isTrue("with_content") {
			out.Schemas = nil
		}
		if c.query.matchesArchiveStatus(out.Archived) {
			items = append(items, out)
		}
	}
	page, err := paginateByKey(items, c.query.paging, c.query.Get("order") == "descending", func(out eventTypeOut) string { return out.Name })
	if err != nil {
		return response{}, err
	}
	return newListResponse(page.Items, page.Next)
}

func (q *query) matchesArchiveStatus(isArchived bool) bool {
	if status := q.Get("archive_status"); status != "" {
		return status == "all" || isArchived == (status == "archived")
	}
	return !isArchived || q.isTrue("include_archived")
}

func getEventType(c *requestContext) (response, error) {
	entry, err := c.Service.GetAnnotatedEventType(c.ctx, c.principal, c.getPathValue("event_type_name"))
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, newEventTypeOut(entry))
}

// createEventType replaces an archived event type of the same name.
func createEventType(c *requestContext) (response, error) {
	var in struct {
		Name string `json:"name"`
		eventTypeIn
	}
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	entry, err := c.Service.EditEventType(c.ctx, c.principal, in.Name, func(entry *service.AnnotatedEventType, exists bool) error {
		if exists && !entry.Annotations.Archived {
			return newExistsError("event type", in.Name)
		}
		return in.replaceFields(entry)
	})
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusCreated, newEventTypeOut(entry))
}

func upsertEventType(c *requestContext) (response, error) {
	var in eventTypeIn
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	var isCreated bool
	entry, err := c.Service.EditEventType(c.ctx, c.principal, c.getPathValue("event_type_name"), func(entry *service.AnnotatedEventType, exists bool) error {
		isCreated = !exists
		return in.replaceFields(entry)
	})
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(httprequest.SelectUpsertStatus(isCreated), newEventTypeOut(entry))
}

func patchEventType(c *requestContext) (response, error) {
	var in eventTypeIn
	if err := c.decodeBody(&in); err != nil {
		return response{}, err
	}
	entry, err := c.editExistingEventType(in)
	if err != nil {
		return response{}, err
	}
	return newJSONResponse(http.StatusOK, newEventTypeOut(entry))
}

// deleteEventType only archives the event type, unless the query has expunge=true.
func deleteEventType(c *requestContext) (response, error) {
	if c.query.isTrue("expunge") {
		return noContent, c.Service.DeleteEventType(c.ctx, c.principal, c.getPathValue("event_type_name"))
	}
	_, err := c.editExistingEventType(eventTypeIn{Archived: optional[bool]{value: true, isSet: true}})
	return noContent, err
}

func (c *requestContext) editExistingEventType(in eventTypeIn) (service.AnnotatedEventType, error) {
	name := c.getPathValue("event_type_name")
	return c.Service.EditEventType(c.ctx, c.principal, name, func(entry *service.AnnotatedEventType, exists bool) error {
		if !exists {
			return newNotFoundError("event type", name)
		}
		in.applyTo(entry)
		return nil
	})
}
