package conformance

import (
	"context"
	"fmt"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// failurePatience is how long a failure may last before the provider gets its last tries.
const failurePatience = 5 * time.Second

// failureWatch ends a wait early if the provider keeps reporting a failure that time will not fix.
type failureWatch struct {
	*suite
	// advice follows the provider's message if the plan has failed.
	advice string

	message string
	since   time.Time
	retried bool
}

// stopIfLasting must be called from the function that Eventually polls.
func (w *failureWatch) stopIfLasting(ctx context.Context, ready *metav1.Condition) {
	// On real pods, objects may fail for as long as a webhook is starting.
	failed := ready.Reason == api.ReasonPlanFailed || ready.Reason == api.ReasonResourcesFailed && !w.onPods()
	unserved := ready.Reason == api.ReasonWaitingForResources && !w.onPods() && strings.Contains(ready.Message, objects.NotServed)
	switch {
	case !failed && !unserved:
		w.message = ""
	case ready.Message != w.message:
		w.message, w.since, w.retried = ready.Message, time.Now(), false
	case w.retried && unserved:
		StopTrying(fmt.Sprintf("The service says: %s\nNo pod runs here, so a service cannot install its own CRDs. Put a copy of them into config/samples/crds/. "+
			"See `spr guide own-crds`.", ready.Message)).Now()
	case w.retried && ready.Reason == api.ReasonPlanFailed:
		StopTrying(fmt.Sprintf("The service says %s: %s\n%s", ready.Reason, ready.Message, w.advice)).Now()
	case w.retried:
		StopTrying(fmt.Sprintf("The service says %s: %s", ready.Reason, ready.Message)).Now()
	case time.Since(w.since) > failurePatience:
		w.awaitReconcile(ctx) // On a slow machine, the status may just be old.
		w.retried = true
	}
}
