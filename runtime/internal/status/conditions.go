package status

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Conditions builds the list for one status write.
type Conditions struct {
	Generation int64
	Previous   []metav1.Condition
	List       []metav1.Condition
}

type Condition struct {
	Type            string
	True            bool
	Reason, Message string
}

// IsRuntimeCondition reports whether only the runtime sets conditions of that type on a service object.
func IsRuntimeCondition(conditionType string) bool {
	return slices.Contains([]string{
		api.ConditionReady, api.ConditionDeletionBlocked, api.ConditionUpgradeBlocked, api.ConditionUpgradePending, api.ConditionUpgradePreview,
	}, conditionType)
}

// Set adds a condition, and reports whether its status or reason is new. Only then does lastTransitionTime change.
func (c *Conditions) Set(conditionType string, status bool, reason, message string) (changed bool) {
	if status {
		return c.set(conditionType, metav1.ConditionTrue, reason, message)
	}
	return c.set(conditionType, metav1.ConditionFalse, reason, message)
}

func (c *Conditions) set(conditionType string, status metav1.ConditionStatus, reason, message string) (changed bool) {
	next := metav1.Condition{
		Type:               conditionType,
		Status:             status,
		Reason:             reason,
		Message:            text.Truncate(message, text.MaxMessage),
		ObservedGeneration: c.Generation,
		LastTransitionTime: metav1.Now().Rfc3339Copy(),
	}
	previous := meta.FindStatusCondition(c.Previous, conditionType)
	changed = previous == nil || previous.Status != next.Status || previous.Reason != reason
	if !changed && writable(previous.LastTransitionTime) {
		next.LastTransitionTime = previous.LastTransitionTime
	}
	c.List = append(c.List, next)
	return changed
}

// setAuthors adds the author's conditions. own lists the types that earlier reconciles have set.
func (c *Conditions) setAuthors(observed *Observation, own []string) {
	if observed != nil && observed.Failure == "" {
		for _, next := range observed.Conditions {
			c.Set(next.Type, next.True, next.Reason, next.Message)
		}
		return
	}
	why := cmp.Or(observed, &Observation{Failure: "The service was not looked at; Ready says why"}).Failure
	for _, previous := range c.Previous {
		if slices.Contains(own, previous.Type) {
			c.set(previous.Type, metav1.ConditionUnknown, api.ReasonNotObserved, why)
		}
	}
}

// withOthers returns the list with the conditions of other controllers.
func (c *Conditions) withOthers(own []string) []metav1.Condition {
	return inOrderOf(c.Previous, slices.Concat(c.List, others(c.Previous, func(previous metav1.Condition) bool {
		return IsRuntimeCondition(previous.Type) || slices.Contains(own, previous.Type) || meta.FindStatusCondition(c.List, previous.Type) != nil
	})))
}

func others(all []metav1.Condition, ours func(metav1.Condition) bool) []metav1.Condition {
	rest := slices.DeleteFunc(slices.Clone(all), ours)
	for i := range rest {
		if !writable(rest[i].LastTransitionTime) {
			rest[i].LastTransitionTime = metav1.Now().Rfc3339Copy()
		}
	}
	return rest
}

// inOrderOf sorts list in the order of previous, with new types last, so that a different order never causes a write.
func inOrderOf(previous, list []metav1.Condition) []metav1.Condition {
	place := make(map[string]int, len(previous))
	for i, c := range previous {
		place[c.Type] = i - len(previous)
	}
	slices.SortStableFunc(list, func(a, b metav1.Condition) int { return cmp.Compare(place[a.Type], place[b.Type]) })
	return list
}

// writable reports whether t can be encoded again. Anyone may have written it, and Go decodes times that it cannot encode.
func writable(t metav1.Time) bool { return t.Unix() >= 0 && t.UTC().Year() <= 9999 }
