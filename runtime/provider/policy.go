package provider

import (
	"slices"
	"strings"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/text"
)

func (p *pass) hasPolicy() bool {
	_, ok := p.obj.GetAnnotations()[p.group.DeletionPolicy()]
	return ok
}

// readPolicy says what deleting the object does. It looks at the object alone,
// never at its status, so that an edit counts from the moment it is made.
func (p *pass) readPolicy() (string, error) {
	offered := []string{api.PolicyDelete}
	if !p.noOrphan {
		offered = append(offered, api.PolicyOrphan)
	}
	if !p.noForce {
		offered = append(offered, api.PolicyForce)
	}

	policy := api.PolicyDelete
	if p.hasPolicy() {
		value := p.obj.GetAnnotations()[p.group.DeletionPolicy()]
		if policy = strings.ToLower(strings.TrimSpace(value)); !slices.Contains(offered, policy) {
			return "", failing(api.ReasonInvalidDeletionPolicy, "The annotation %s is %q, which holds deletion. Remove it, or set one of: %s",
				p.group.DeletionPolicy(), text.Truncate(value, 64), strings.Join(offered, ", ")).untilWoken()
		}
	}
	switch {
	case !p.unmanaged() || policy == api.PolicyForce:
		return policy, nil
	case p.noOrphan:
		return "", failing(api.ReasonInvalidDeletionPolicy, "This provider cannot leave an unmanaged service behind. Set spec.managed to true to have it removed").untilWoken()
	default:
		return api.PolicyOrphan, nil
	}
}
