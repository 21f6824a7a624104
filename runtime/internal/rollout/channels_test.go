package rollout

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/record"
)

func TestResolve(t *testing.T) {
	now := time.Unix(1_800_000_000, 0)
	due, later := metav1.NewTime(now), metav1.NewTime(now.Add(time.Second))
	spec := api.ConfigSpec{
		Channels: []api.Channel{{Name: "stable", Version: "v9"}, {Name: "fast", Version: "v10"}, {Name: "old", Version: "v1"}},
		Retirements: []api.Retirement{
			{Version: "v1", After: due, MoveTo: "v2"}, {Version: "v2", After: due, MoveTo: "v3"}, {Version: "v3", After: later, MoveTo: "v9"},
			{Version: "v11", After: due, MoveTo: "v10"}, {Version: "a", After: due, MoveTo: "b"}, {Version: "b", After: due, MoveTo: "a"},
		},
	}
	for _, c := range []struct{ why, orderedBefore, runs, ordered, want string }{
		{"a version is itself", "", "", "v9", "v9"},
		{"a channel is its version", "", "", "stable", "v9"},
		{"a service follows its channel", "fast", "v9", "fast", "v10"},
		{"a channel that goes back moves nobody", "stable", "v10", "stable", "v10"},
		{"a switch of channel is no downgrade", "fast", "v10", "stable", "v10"},
		{"nor is a switch from a version to a channel", "v10", "v10", "stable", "v10"},
		{"a tenant can order an older version", "fast", "v10", "v9", "v9"},
		{"a service keeps its version if its channel is removed", "gone", "v9", "gone", "v9"},
		{"a mistyped channel is left for the plan to refuse", "stable", "v9", "stabel", "stabel"},
		{"retirements that are due are followed to their end", "v1", "v1", "v1", "v3"},
		{"they apply to a channel's version", "", "", "old", "v3"},
		{"a retirement can take back a bad version", "v11", "v11", "v11", "v10"},
		{"also from a channel's services", "stable", "v11", "stable", "v10"},
		{"the removal of a retirement moves nobody back", "v4", "v9", "v4", "v9"},
		{"a circle of retirements moves nobody", "a", "a", "a", "a"},
	} {
		state := record.Upgrade{Applied: record.Applied{Version: c.runs}, AppliedSource: record.Source{Ordered: c.orderedBefore, Version: c.runs}}
		NewWithT(t).Expect(Resolve(spec, c.ordered, state, now)).To(Equal(c.want), c.why)
	}

	halfway := record.Upgrade{Applied: record.Applied{Version: "v9"}, State: record.UpgradeApplying, TargetSource: record.Source{Ordered: "stable", Version: "v10"}}
	NewWithT(t).Expect(Resolve(spec, "stable", halfway, now)).To(Equal("v10"), "a version that is partly applied is not taken back either")
}

func TestWhatStartsANewRollout(t *testing.T) {
	g, now := NewWithT(t), time.Unix(1_800_000_000, 0)
	spec := api.ConfigSpec{Retirements: []api.Retirement{{Version: "v1", After: metav1.NewTime(now.Add(time.Hour)), MoveTo: "v2"}}}
	first := Of("build", config{Spec: spec}, now)
	g.Expect(first.NextRetirement).To(BeTemporally("==", now.Add(time.Hour)))
	g.Expect(Of("other", config{Spec: spec}, now).ID).NotTo(Equal(first.ID))
	g.Expect(Of("build", config{Spec: spec}, now.Add(time.Hour)).ID).NotTo(Equal(first.ID))
	spec.Rollout = &api.RolloutSpec{Paused: true}
	g.Expect(Of("build", config{Spec: spec}, now).ID).To(Equal(first.ID))
	spec.OfferedVersions = []string{"v2"}
	g.Expect(Of("build", config{Spec: spec}, now).ID).NotTo(Equal(first.ID))
}
