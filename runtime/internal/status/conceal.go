package status

import (
	"slices"
	"strings"
	"sync"
)

// The lengths from which a piece of a value is hidden.
const secretPiece, settingPiece = 8, 20

// maxKnown bounds what is remembered of one tenant's Secrets, in bytes.
const maxKnown = 8 << 10

// known are the values that earlier passes have read, oldest first. A service goes on
// quoting a credential after the tenant has replaced or deleted it.
type known struct {
	mu     sync.Mutex
	values []string
}

// add reports whether the value is new.
func (k *known) add(value string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if slices.Contains(k.values, value) {
		return false
	}
	if len(value) <= maxKnown {
		k.values = append(k.values, value)
	}
	for len(strings.Join(k.values, " ")) > maxKnown {
		k.values = slices.Delete(k.values, 0, 1)
	}
	return true
}

// ConcealSecret keeps a value out of the messages of this pass, and of later ones while there is room for it.
func (n *Notes) ConcealSecret(value string) {
	if n.known.add(value) {
		n.secrets.Add(value)
	}
}

// ConcealSetting is ConcealSecret, for one pass, for a value that is likely to share words with any message.
func (n *Notes) ConcealSetting(value string) { n.settings.Add(value) }

func (n *Notes) hide(message string) string { return n.secrets.Hide(n.settings.Hide(message)) }

// conceal hides those values in all that was noted, and returns halt without them. What
// names user resources or references quotes nobody, and is of no use with a name missing.
func (n *Notes) conceal(stop *Stop) *Stop {
	for i := range n.outcomes {
		n.outcomes[i].Message = n.hide(n.outcomes[i].Message)
	}
	for i := range n.warnings {
		n.warnings[i].message = n.hide(n.warnings[i].message)
	}
	if n.upgrade != nil && !n.upgrade.Has(NamesOnly) {
		n.upgrade.Message = n.hide(n.upgrade.Message)
	}
	if o := n.observed; o != nil {
		o.Failure = n.hide(o.Failure)
		for i := range o.Conditions {
			o.Conditions[i].Message = n.hide(o.Conditions[i].Message)
		}
	}
	if stop == nil || stop.Has(NamesOnly) {
		return stop
	}
	hidden := *stop
	hidden.Message = n.hide(stop.Message)
	return &hidden
}
