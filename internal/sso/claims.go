package sso

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/recapito/recapito/internal/auth"
)

const (
	maxNameLength = 128
	// maxReportedGroups limits the groups that a denial lists.
	maxReportedGroups = 10
)

// claims is the payload of an ID token or a UserInfo response.
type claims map[string]any

// identifyUser takes the name and the groups from idClaims, and calls fetchUserInfo only if either is missing.
func (c *Client) identifyUser(idClaims claims, fetchUserInfo func() (claims, error)) (auth.User, error) {
	claim := c.config.GroupsClaim
	groups, hasGroups := idClaims.getGroups(claim)
	isOverage := !hasGroups && idClaims.isOverage(claim)
	var userClaims claims
	if needsGroups := !hasGroups && !isOverage; needsGroups || idClaims.getName() == "" {
		var err error
		if userClaims, err = fetchUserInfo(); err != nil && needsGroups {
			return auth.User{}, fmt.Errorf("the ID token has no %q claim, and the UserInfo request failed: %w", claim, err)
		}
		if needsGroups {
			groups, hasGroups = userClaims.getGroups(claim)
		}
	}
	user := auth.User{Issuer: c.config.Issuer, Subject: idClaims.getText("sub")}
	user.Name = sanitizeName(cmp.Or(idClaims.getName(), userClaims.getName(), user.Subject))

	index := slices.IndexFunc(c.config.Grants, func(grant auth.Grant) bool { return slices.Contains(groups, grant.Group) })
	switch {
	case index >= 0:
		user.Grant = c.config.Grants[index]
		return user, nil
	case isOverage:
		return user, newDenial("groups_overage", "the identity provider left the groups of %s out of the token, because there are too many; "+
			"ask an administrator to send only the groups that are assigned to this application, or to use app roles", user.Name)
	case !hasGroups && claim == "email":
		return user, newDenial("no_groups_claim", "the identity provider sent no verified email address for %s", user.Name)
	case !hasGroups:
		return user, newDenial("no_groups_claim", "the identity provider sent no %q claim for %s; ask an administrator for access", claim, user.Name)
	default:
		return user, newDenial("no_mapped_group", "the account %s is in no group that has a role here; ask an administrator for access. The %q claim has %s",
			user.Name, claim, formatGroups(groups))
	}
}

func (c claims) getText(name string) string {
	text, _ := c[name].(string)
	return text
}

// getName skips an email address that is marked as unverified. Entra ID sends no such mark.
func (c claims) getName() string {
	if email := c.getText("email"); email != "" && (c["email_verified"] == nil || c.isEmailVerified()) {
		return email
	}
	return cmp.Or(c.getText("preferred_username"), c.getText("upn"))
}

// isEmailVerified also accepts a string, which Cognito's UserInfo endpoint sends.
func (c claims) isEmailVerified() bool {
	return c["email_verified"] == true || c["email_verified"] == "true"
}

// getGroups returns the strings of a claim that is an array or a single string.
func (c claims) getGroups(name string) (groups []string, found bool) {
	if name == "email" && !c.isEmailVerified() {
		return nil, false
	}
	switch value := c.findClaim(name).(type) {
	case string:
		return []string{value}, true
	case []any:
		for _, item := range value {
			if group, ok := item.(string); ok {
				groups = append(groups, group)
			}
		}
		return groups, true
	default:
		return nil, false
	}
}

// findClaim prefers a literal name, such as https://example.com/groups, to a path, such as realm_access.roles.
func (c claims) findClaim(path string) any {
	if value, ok := c[path]; ok {
		return value
	}
	name, rest, _ := strings.Cut(path, ".")
	if nested, ok := c[name].(map[string]any); ok {
		return claims(nested).findClaim(rest)
	}
	return nil
}

// isOverage reports whether the claim is replaced by a reference to another API, as Entra ID does above 200 groups.
func (c claims) isOverage(name string) bool {
	references, _ := c["_claim_names"].(map[string]any)
	return references[name] != nil
}

// sanitizeName bounds name and replaces control and format characters, because it appears in pages, logs and terminals.
func sanitizeName(name string) string {
	return fmt.Sprintf("%.*s", maxNameLength, strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, name))
}

func formatGroups(groups []string) string {
	if len(groups) > maxReportedGroups {
		return fmt.Sprintf("%.100q and %d more", groups[:maxReportedGroups], len(groups)-maxReportedGroups)
	}
	return fmt.Sprintf("%.100q", groups)
}
