package report

import (
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/internal/text"
)

// Conditions builds the list for one status write.
type Conditions struct {
	Generation int64
	Previous   []metav1.Condition
	List       []metav1.Condition
}

// Set adds a condition, and reports whether its status or reason is new. Only
// then does its time move, so that it tells how long this reason has held.
func (c *Conditions) Set(conditionType string, status bool, reason, message string) (changed bool) {
	next := metav1.Condition{
		Type:               conditionType,
		Status:             metav1.ConditionFalse,
		Reason:             reason,
		Message:            text.Truncate(message, text.MaxMessage),
		ObservedGeneration: c.Generation,
		LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	if status {
		next.Status = metav1.ConditionTrue
	}
	previous := meta.FindStatusCondition(c.Previous, conditionType)
	changed = previous == nil || previous.Status != next.Status || previous.Reason != reason
	// Anyone may have written the time, and Go cannot write back every one that it can read.
	if !changed && previous.LastTransitionTime.Unix() > 0 && previous.LastTransitionTime.UTC().Year() <= 9999 {
		next.LastTransitionTime = previous.LastTransitionTime
	}
	c.List = append(c.List, next)
	return changed
}
