package report

import "github.com/spr/spr/runtime/api"

// The lengths from which a piece of a value is hidden.
const secretPiece, settingPiece = 8, 20

// ConcealSecret keeps a value out of the messages of this pass.
func (n *Notes) ConcealSecret(value string) { n.secrets.Add(value) }

// ConcealSetting is ConcealSecret for a value that is likely to share words with any message.
func (n *Notes) ConcealSetting(value string) { n.settings.Add(value) }

func (n *Notes) hide(message string) string { return n.secrets.Hide(n.settings.Hide(message)) }

// conceal hides those values in all that was noted, and returns halt without them. What
// names user resources or references quotes nobody, and is of no use with a name missing.
func (n *Notes) conceal(halt *Halt) *Halt {
	quotes := func(reason string) bool {
		return reason != api.ReasonUserResourcesPresent && reason != api.ReasonFieldsWouldBeLost && reason != api.ReasonReferenceMissing
	}
	for i := range n.outcomes {
		n.outcomes[i].Message = n.hide(n.outcomes[i].Message)
	}
	for i := range n.warnings {
		n.warnings[i].message = n.hide(n.warnings[i].message)
	}
	if n.change != nil && quotes(n.change.Reason) {
		n.change.Message = n.hide(n.change.Message)
	}
	if o := n.observed; o != nil {
		o.Failure = n.hide(o.Failure)
		for i := range o.Conditions {
			o.Conditions[i].Message = n.hide(o.Conditions[i].Message)
		}
	}
	if halt == nil || !quotes(halt.Reason) {
		return halt
	}
	h := *halt
	h.Message = n.hide(h.Message)
	return &h
}
