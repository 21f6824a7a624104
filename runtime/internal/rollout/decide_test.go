package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/spr/spr/runtime/api"
)

// fleetOf reads one letter for each service, in the order of the constants. A capital marks a service to retry.
// The services are named a/000, a/001 and so on.
func fleetOf(letters string) (fleet []member) {
	const standings = "?-=tbwupfxyz" // unseen, skipped, updated, time window, blocked, waiting, upgrading, passed, failed, and the three for broken services
	for i, letter := range strings.Split(letters, "") {
		lower := strings.ToLower(strings.ReplaceAll(letter, "!", "?"))
		fleet = append(fleet, member{types.NamespacedName{Namespace: "a", Name: fmt.Sprintf("%03d", i)}, standing(strings.Index(standings, lower)), letter != lower})
	}
	return fleet
}

func TestDecide(t *testing.T) {
	const halted, complete = api.RolloutHalted, api.RolloutComplete
	number, percent := func(n int32) *intstr.IntOrString { return new(intstr.FromInt32(n)) }, func(s string) *intstr.IntOrString { return new(intstr.FromString(s)) }
	many := strings.Repeat
	for _, c := range []struct {
		why, fleet string
		spec       api.RolloutSpec
		start      []int
		phase      api.RolloutPhase
	}{
		{why: "two services go first", fleet: "wwwww", start: []int{0, 1}},
		{why: "they do not wait until all are reconciled", fleet: "??w?w", start: []int{2, 4}},
		{why: "nobody starts while both slots are taken", fleet: "uuwww"},
		{why: "a service that passes frees its slot and adds one", fleet: "puwww", start: []int{2, 3}},
		{why: "services that are not affected add no slot", fleet: "===www", start: []int{3, 4}},
		{why: "maxConcurrent limits the slots", fleet: "ppppuwww", spec: api.RolloutSpec{MaxConcurrent: number(3)}, start: []int{5, 6}},
		{why: "maxConcurrent may be one", fleet: "www", spec: api.RolloutSpec{MaxConcurrent: number(1)}, start: []int{0}},
		{why: "a percentage is rounded up", fleet: "pppppwwwww", spec: api.RolloutSpec{MaxConcurrent: percent("25%")}, start: []int{5, 6, 7}},
		{why: "the default limit is 100", fleet: many("p", 300) + many("u", 99) + "www", start: []int{399}},

		{why: "one failure keeps its slot and halts nothing", fleet: "fwww", start: []int{1}},
		{why: "a rollout halts when every slot has failed", fleet: "ff" + many("w", 200), phase: halted},
		{why: "two failures halt a small fleet", fleet: "ppppffww", phase: halted},
		{why: "a large fleet may have under 5% of failures", fleet: many("p", 94) + "ffffuw", start: []int{99}},
		{why: "5% halt it", fleet: many("p", 94) + "fffffw", phase: halted},
		{why: "maxFailures may be one", fleet: "pfww", spec: api.RolloutSpec{MaxFailures: number(1)}, phase: halted},
		{why: "tolerated failures hold no slot", fleet: "ffwww", spec: api.RolloutSpec{Tolerate: []api.ServicePattern{"a/*"}}, start: []int{2, 3}},
		{why: "a paused rollout starts nothing", fleet: "wwx", spec: api.RolloutSpec{Paused: true}, phase: api.RolloutPaused},

		{why: "skipped, blocked and broken services hold no slot, nor those that wait for a window", fleet: "--bbttxxyywww", start: []int{10, 11}},
		{why: "they do not keep a rollout from completing", fleet: "p=-by", phase: complete},
		{why: "but a window does", fleet: "pt"},
		{why: "and so does a service that has not been reconciled", fleet: "p?"},
		{why: "a failure within the budget does not", fleet: "ppf", phase: complete},
		{why: "broken services wait until the change has worked", fleet: "uxx"},
		{why: "then they have slots of their own", fleet: "puuuxxxx", start: []int{4, 5, 6}},
		{why: "if all are broken, two go at a time", fleet: "xxxx", start: []int{0, 1}},
		{why: "and no more until one passes", fleet: "zyxx"},
		{why: "which halts the rollout", fleet: "zzxx", phase: halted},
		{why: "unless a healthy service has yet to try it", fleet: "zzxt"},
		{why: "or the operator tolerates them", fleet: "zzx", spec: api.RolloutSpec{Tolerate: []api.ServicePattern{"a/*"}}, start: []int{2}},
		{why: "their failures hold no slot once the change has worked", fleet: "pzzzx", start: []int{4}},
		{why: "they get nothing from a halted rollout", fleet: "ffxx", phase: halted},

		{why: "the services that the last rollout failed go first", fleet: "wwWWW", start: []int{2, 3}},
		{why: "the others wait until those have been reconciled", fleet: "ww!"},
		{why: "canaries go alone", fleet: "www", spec: api.RolloutSpec{First: []api.ServicePattern{"*/002"}}, start: []int{2}},
		{why: "the others wait for their reconcile", fleet: "ww?", spec: api.RolloutSpec{First: []api.ServicePattern{"a/002"}}},
		{why: "and for their soak", fleet: "wwu", spec: api.RolloutSpec{First: []api.ServicePattern{"a/002"}}},
		{why: "and then follow", fleet: "wwp", spec: api.RolloutSpec{First: []api.ServicePattern{"a/002"}}, start: []int{0, 1}},
		{why: "a change that has failed for every canary goes no further", fleet: "wwf", spec: api.RolloutSpec{First: []api.ServicePattern{"a/002"}}, phase: halted},
		{why: "a canary that is out of reach stalls nobody", fleet: "ww-", spec: api.RolloutSpec{First: []api.ServicePattern{"a/002"}}, start: []int{0, 1}},
	} {
		t.Run(c.why, func(t *testing.T) {
			g, fleet := NewWithT(t), fleetOf(c.fleet)
			var want []types.NamespacedName
			for _, i := range c.start {
				want = append(want, fleet[i].key)
			}
			d := decide(policyOf(&c.spec), fleet)
			g.Expect(d.start).To(ConsistOf(want))
			g.Expect(d.phase).To(Equal(cmp.Or(c.phase, api.RolloutProgressing)))
		})
	}
}

func TestAChangeIsTriedOnTwoTeamsIfThereAreTwo(t *testing.T) {
	g, fleet := NewWithT(t), fleetOf("wwww")
	fleet[3].key.Namespace = "z"
	g.Expect(decide(policyOf(nil), fleet).start).To(ConsistOf(fleet[0].key, fleet[3].key))
	fleet[0].standing = failed
	g.Expect(decide(policyOf(nil), fleet).start).To(ConsistOf(fleet[3].key))
}
