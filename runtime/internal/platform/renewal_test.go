package platform

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// outage lets replicas meet a fault once a second. It returns the seconds at which they chose each remedy.
func outage(fault accessFault, replicas []*renewal, start time.Time, length time.Duration) map[remedy][]int {
	chosen := map[remedy][]int{}
	current := grant{uid: "old", created: start.Add(-24 * time.Hour).Unix()}
	for second := range int(length.Seconds()) {
		now := start.Add(time.Duration(second) * time.Second)
		for _, replica := range replicas {
			next := replica.next(fault, current, now)
			chosen[next] = append(chosen[next], second)
			if next == replaceRequest {
				current = grant{uid: types.UID(fmt.Sprint(second)), created: now.Unix()}
			}
		}
	}
	return chosen
}

func TestAccessThatStaysBrokenIsRenewedWithABackoff(t *testing.T) {
	afterRewrite := []int{10, 20, 40, 80, 160, 320, 620, 920}
	for name, c := range map[string]struct {
		fault              accessFault
		replicas           []*renewal
		rewrites, replaces []int
	}{
		"a revoked token is replaced at once":                 {revokedToken, []*renewal{{}}, nil, []int{0, 10, 30, 70, 150, 310, 610, 910}},
		"a kubeconfig with the wrong CA is rewritten first":   {untrustedCertificate, []*renewal{{}}, []int{0}, afterRewrite},
		"three replicas replace a request no faster than one": {untrustedCertificate, []*renewal{{}, {}, {}}, []int{0, 0, 0}, afterRewrite},
	} {
		t.Run(name, func(t *testing.T) {
			// The second outage shows that an hour with no fault resets the backoff.
			for _, start := range []time.Time{time.Unix(1e9, 0), time.Unix(1e9, 0).Add(time.Hour)} {
				got := outage(c.fault, c.replicas, start, 20*time.Minute)
				if !slices.Equal(got[rewriteKubeconfig], c.rewrites) || !slices.Equal(got[replaceRequest], c.replaces) {
					t.Errorf("got rewrites at %v and replacements at %v, want %v and %v", got[rewriteKubeconfig], got[replaceRequest], c.rewrites, c.replaces)
				}
			}
		})
	}
}
