package auth

import (
	"slices"
	"strings"
	"time"

	"github.com/recapito/recapito/internal/apperr"
	"github.com/recapito/recapito/internal/webhook"
)

// Role is a named set of permitted actions.
type Role string

// The roles.
const (
	Admin      Role = "admin"
	Publisher  Role = "publish"
	Reader     Role = "read"
	Subscriber Role = "subscriber"
	Metrics    Role = "metrics"
)

// Principal is an authenticated caller. The zero Principal has no permissions.
type Principal struct {
	Name      string // display name of the key or the person
	Role      Role
	Tenant    string    // "" if not bound to a tenant
	ExpiresAt time.Time // zero if the credential does not expire
	// PortalLink is true for a portal link token and false for an API key.
	PortalLink bool
	// User is nil unless a person signed in through single sign-on.
	User *User

	digest digest // zero for the root key
}

// Action is an operation that requires authorization. The zero Action is denied to every role.
type Action int

// The actions. rules defines the roles and scope of each.
const (
	PublishEvents Action = iota + 1
	PublishAllTenants
	ViewBroadcasts
	ViewTenant
	ViewURLPaths
	ManageSubscriptions
	TuneSubscriptions
	MoveMaskedValues
	ImportShortSecrets
	RecoverDeliveries
	EraseEvents
	ManagePortalLinks
	ConfigureTenant
	SetTenantLimits
	ViewTenantMetadata
	DeleteTenants
	ViewShared
	ViewAllTenants
	ViewMetrics
	RecoverAllTenants
	ViewKeys
	ManageKeys
	Configure
	ViewAuditLog
	actionCount
)

// scope is the set of tenants that an action applies to.
type scope int

const (
	oneTenant  scope = iota // a key that is bound to a tenant may access only that tenant
	allTenants              // denied to keys that are bound to a tenant
	noTenant                // global data that any tenant may read
)

// rules is the access control table.
var rules = [actionCount]struct {
	roles       []Role
	scope       scope
	description string
}{
	PublishEvents:       {[]Role{Admin, Publisher}, oneTenant, "publish events"},
	PublishAllTenants:   {[]Role{Admin, Publisher}, allTenants, "publish across tenants"},
	ViewBroadcasts:      {[]Role{Admin, Publisher, Reader}, allTenants, "read broadcasts"},
	ViewTenant:          {[]Role{Admin, Reader, Subscriber}, oneTenant, "read subscriptions, events and deliveries"},
	ViewURLPaths:        {[]Role{Admin, Subscriber}, oneTenant, "see the path and query of an endpoint's URL"},
	ManageSubscriptions: {[]Role{Admin, Subscriber}, oneTenant, "manage subscriptions or see their secrets"},
	TuneSubscriptions:   {[]Role{Admin}, oneTenant, "change how a subscription is signed and retried"},
	MoveMaskedValues:    {[]Role{Admin}, oneTenant, "send a subscription's confidential values to a new address"},
	ImportShortSecrets:  {[]Role{Admin}, oneTenant, "import a short secret"},
	RecoverDeliveries:   {[]Role{Admin, Subscriber}, oneTenant, "resend, replay, redrive or discard deliveries"},
	EraseEvents:         {[]Role{Admin}, oneTenant, "erase events"},
	ManagePortalLinks:   {[]Role{Admin}, oneTenant, "manage portal links"},
	ConfigureTenant:     {[]Role{Admin}, oneTenant, "change a tenant's settings"},
	SetTenantLimits:     {[]Role{Admin}, allTenants, "change a tenant's limits"},
	ViewTenantMetadata:  {[]Role{Admin, Reader}, oneTenant, "read a tenant's metadata"},
	DeleteTenants:       {[]Role{Admin}, oneTenant, "delete a tenant"},
	ViewShared:          {[]Role{Admin, Reader, Subscriber}, noTenant, "read the catalog, the subscription defaults or the portal's settings"},
	ViewAllTenants:      {[]Role{Admin, Reader}, allTenants, "read across tenants"},
	ViewMetrics:         {[]Role{Admin, Reader, Metrics}, allTenants, "read metrics"},
	RecoverAllTenants:   {[]Role{Admin}, allTenants, "redrive across tenants"},
	ViewKeys:            {[]Role{Admin, Reader}, allTenants, "list API keys"},
	ManageKeys:          {[]Role{Admin}, allTenants, "manage API keys"},
	Configure:           {[]Role{Admin}, allTenants, "change the catalog, the subscription defaults or the portal's settings"},
	ViewAuditLog:        {[]Role{Admin, Reader}, allTenants, "read the audit log"},
}

// IsAllowed reports whether Authorize returns nil.
func (p Principal) IsAllowed(action Action, tenant string) bool {
	return p.Authorize(action, tenant) == nil
}

// Authorize returns an error if p may not perform action. tenant is ignored unless the action's scope is oneTenant.
func (p Principal) Authorize(action Action, tenant string) error {
	rule := &rules[action]
	if rule.scope == oneTenant {
		if err := p.checkTenant(tenant); err != nil {
			return err
		}
	}
	switch {
	case !slices.Contains(rule.roles, p.Role):
		return newForbiddenError("the role %q may not %s; that requires %s", p.Role, rule.description, FormatChoices(rule.roles))
	case rule.scope == allTenants && p.Tenant != "":
		return newForbiddenError("a key that is bound to a tenant may not %s; use one with no tenant", rule.description)
	case action == PublishEvents && webhook.IsReservedTenant(tenant):
		return newForbiddenError("tenants whose names start with _ are reserved for Recapito's own notices; publishing to them is not allowed")
	case (action == EraseEvents || action == DeleteTenants) && tenant == webhook.AuditTenant:
		return newForbiddenError("%s holds the audit log, which cannot be erased; its entries expire after --audit-retention", tenant)
	}
	return nil
}

// checkTenant returns NotFound for an inaccessible tenant, so that the error does not reveal whether it exists.
func (p Principal) checkTenant(tenant string) error {
	if p.Tenant != "" && p.Tenant != tenant || webhook.IsReservedTenant(tenant) && !p.CanAccessReservedTenants() {
		return apperr.New(apperr.NotFound, "not_found", "this key has no access to a tenant named %.128q", tenant)
	}
	return webhook.CheckTenantName("tenant", tenant)
}

// CanAccessReservedTenants reports whether p may access tenants whose names start with an underscore.
func (p Principal) CanAccessReservedTenants() bool { return p.Role == Admin && p.Tenant == "" }

func newForbiddenError(format string, args ...any) *apperr.Error {
	return apperr.New(apperr.Forbidden, "forbidden", format, args...)
}

// FormatChoices formats choices as "a, b or c".
func FormatChoices[T ~string](choices []T) string {
	var text strings.Builder
	for i, choice := range choices {
		if i > 0 && i == len(choices)-1 {
			text.WriteString(" or ")
		} else if i > 0 {
			text.WriteString(", ")
		}
		text.WriteString(string(choice))
	}
	return text.String()
}
