package provider

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/internal/text"
)

// conditions builds the list for one status write.
type conditions struct {
	generation int64
	previous   []metav1.Condition
	list       []metav1.Condition
}

// set adds a condition, and reports whether its status or reason is new. Only
// then does its time move, so that it tells how long this reason has held.
func (c *conditions) set(conditionType string, status bool, reason, message string) (changed bool) {
	next := metav1.Condition{
		Type:               conditionType,
		Status:             metav1.ConditionFalse,
		Reason:             reason,
		Message:            text.Truncate(message, text.MaxMessage),
		ObservedGeneration: c.generation,
		LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	if status {
		next.Status = metav1.ConditionTrue
	}
	previous := meta.FindStatusCondition(c.previous, conditionType)
	if changed = previous == nil || previous.Status != next.Status || previous.Reason != reason; !changed {
		next.LastTransitionTime = previous.LastTransitionTime
	}
	c.list = append(c.list, next)
	return changed
}
