package provider

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spr/spr/runtime/api"
)

// This file says which losses a token allows.

var consentTokenPattern = regexp.MustCompile(`allow-upgrade=(loss-\S+)$`)

// consentOffer is what the tenant was told when an upgrade was blocked.
type consentOffer struct {
	token, version, message string
	blockers                []api.Blocker
}

// covers reports whether the offer told the tenant of the loss.
func (o consentOffer) covers(c modelCluster, loss tenantLoss) bool {
	names := func(kind string) bool {
		group := c.blank(objectID{Kind: kind}).GroupVersionKind().Group
		return slices.ContainsFunc(o.blockers, func(b api.Blocker) bool { return b.Group == group && b.Kind == kind })
	}
	switch {
	case loss.kind.avoidable():
		return false
	case loss.kind == lostField || loss.kind == lostPlanField:
		return names(loss.id.Kind) && strings.Contains(o.message, "spec."+loss.key)
	case loss.kind == lostReleaseVolume:
		return names(kindClaim) || names(kindDeployment)
	}
	return names(loss.id.Kind)
}

// consentIn returns the offers that the service object accepts: those with its token, for the version that it orders.
func (t *timeline) consentIn(service *widget) []consentOffer {
	return slices.DeleteFunc(slices.Clone(t.offered), func(o consentOffer) bool {
		return o.token != service.Annotations[t.group.AllowUpgrade()] || o.version != service.Spec.Version
	})
}

func (t *timeline) setConsent(value string) {
	t.logf("the tenant sets allow-upgrade=%s", value)
	annotate(t.onboarding, t.service(), t.group.AllowUpgrade(), value)
}

// setStaleConsent does what a tenant does who sets the annotation ahead of time, or whose Git repository puts it back.
func (t *timeline) setStaleConsent() {
	if len(t.offered) == 0 || t.chance(30) {
		t.setConsent("true")
		return
	}
	t.setConsent(oneOf(t.random, t.offered).token)
}
