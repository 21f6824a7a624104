package impact

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Consent is the value of the annotation allow-upgrade, with the version that an upgrade leads to.
//
// A token has one digest for each lost field, or for a kind that is lost whole. So it still holds when some of the losses go
// away, as they do while an upgrade proceeds, and it covers no new one. If that takes too many digests, there is one for
// each kind, or else one for all.
type Consent struct{ Target, Token string }

const (
	tokenPrefix = "loss"
	maxDigests  = 12
)

func (c Consent) digest(parts ...string) string {
	return fmt.Sprintf("%.5x", sha256.Sum256(fmt.Appendf(nil, "%q %q", c.Target, parts)))
}

func (c Consent) ofKind(loss Loss) string {
	parts := append([]string{string(loss.Harm), loss.Kind.String()}, loss.Fields...)
	if len(loss.unnamed) > 0 {
		parts = append(parts, fmt.Sprint(sets.List(loss.unnamed)))
	}
	return c.digest(parts...)
}

func (c Consent) ofFields(loss Loss) (digests []string) {
	for _, field := range loss.Fields {
		digests = append(digests, c.digest(string(loss.Harm), loss.Kind.String(), field))
	}
	if len(digests) == 0 {
		return []string{c.ofKind(loss)}
	}
	return digests
}

// ofAll ignores the kinds that could not be read, because whether they block differs from one phase to the next.
func (c Consent) ofAll(losses []Loss) string {
	var digests []string
	for _, loss := range losses {
		if loss.Harm != Unchecked {
			digests = append(digests, c.ofKind(loss))
		}
	}
	return c.digest(slices.Sorted(slices.Values(digests))...)
}

// token returns the token that allows the given losses, and whatever else of all is allowed already.
func (c Consent) token(all, losses []Loss) string {
	var perField, perKind, unchecked []string
	for _, loss := range all {
		if !c.allows(loss, all) && !slices.ContainsFunc(losses, func(other Loss) bool { return c.ofKind(other) == c.ofKind(loss) }) {
			continue
		}
		perField, perKind = append(perField, c.ofFields(loss)...), append(perKind, c.ofKind(loss))
		if loss.Harm == Unchecked {
			unchecked = append(unchecked, c.ofKind(loss))
		}
	}
	digests := perField
	if len(perKind) > maxDigests {
		digests = slices.Concat(unchecked, []string{c.ofAll(all)})
	} else if len(perField) > maxDigests {
		digests = perKind
	}
	return tokenPrefix + "-" + strings.Join(slices.Compact(slices.Sorted(slices.Values(digests))), "-")
}

// allows reports whether the token covers loss, which is one of all.
func (c Consent) allows(loss Loss, all []Loss) bool {
	given := sets.New(strings.Split(strings.TrimSpace(c.Token), "-")...)
	return loss.Harm != Unmigratable && given.Has(tokenPrefix) &&
		(given.HasAll(c.ofFields(loss)...) || given.Has(c.ofKind(loss)) || loss.Harm != Unchecked && given.Has(c.ofAll(all)))
}

// Advice says how to accept the losses, and ends with the token. on names what to annotate, if that is not the service
// object. It is empty if no token would help.
func (f Findings) Advice(annotation, on string) string {
	if f.Token() == "" {
		return ""
	}
	advice := ". To accept the loss, set the annotation "
	if f.Consent.Token != "" {
		advice = ". The annotation's present value does not allow this loss. To accept it, set "
	}
	return advice + on + annotation + "=" + f.Token()
}
