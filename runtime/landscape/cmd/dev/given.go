package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/tooling/preflight"
	"github.com/spr/spr/runtime/landscape"
)

const removalTimeout = 3 * time.Minute

// visit is a stay in clusters that outlive the landscape.
type visit struct {
	*landscape.Landscape
	clusters preflight.Clusters
	kind     schema.GroupVersionKind
	// claimed are the service's objects, none of which was there before.
	claimed []preflight.Object
	// admitted are the builds whose plans are claimed.
	admitted []string
}

func newVisit(l *landscape.Landscape) (*visit, error) {
	service, err := readSample("service.yaml")
	if err != nil {
		return nil, err
	}
	return &visit{Landscape: l, kind: service.GroupVersionKind(), clusters: preflight.Clusters{ControlPlane: l.ControlPlane.Client, Workload: l.Workload.Client}}, nil
}

// admit refuses a build that plans an object which the clusters have, and not from this visit.
func (v *visit) admit(ctx context.Context, binary string) error {
	if slices.Contains(v.admitted, binary) {
		return nil
	}
	var stderr strings.Builder
	cmd := exec.CommandContext(ctx, binary, "plan")
	cmd.Stderr = &stderr
	plan, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("without `make plan` there is no telling whether the cluster has the service already, and that fails (%w): %s", err, stderr.String())
	}
	var planned preflight.Footprint
	if err := planned.Read(string(plan)); err != nil {
		return err
	}
	if err := v.claim(ctx, planned.Objects); err != nil {
		return err
	}
	v.admitted = append(v.admitted, binary)
	return nil
}

func (v *visit) claim(ctx context.Context, planned []preflight.Object) error {
	owner := objects.Owner{Group: api.Group(v.kind.Group), Key: controlPlane}
	// An earlier build may have installed an object, for another version than the sample's.
	installed := func(o preflight.Object) bool {
		live, _ := v.clusters.Live(ctx, o)
		return live != nil && owner.Owns(live)
	}
	var ours, unknown []preflight.Object
	for _, o := range planned {
		if slices.Contains(v.claimed, o) {
			continue
		}
		if len(v.admitted) > 0 && installed(o) {
			ours = append(ours, o)
		} else {
			unknown = append(unknown, o)
		}
	}
	absent, err := v.clusters.Claim(ctx, unknown)
	v.claimed = slices.Concat(v.claimed, ours, absent)
	return err
}

// leave has the provider delete every service as a tenant would, so that user resources
// block as ever. It names what stays.
func (v *visit) leave(provider launcher, binary string) error {
	if binary == "" {
		return nil // No provider has run.
	}
	fmt.Println("Removing the service from the cluster. Another Ctrl-C leaves it there...")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The provider has ended with the loop.
	running, err := provider.start(ctx, binary)
	if err != nil {
		return err
	}
	var obstacles []string
	err = wait.PollUntilContextTimeout(ctx, 250*time.Millisecond, removalTimeout, true, func(ctx context.Context) (settled bool, err error) {
		obstacles, settled, err = v.deleteServices(ctx)
		return settled && !v.namespaceIsGoing(ctx), err
	})
	running.stop()
	stop()
	for _, obstacle := range obstacles {
		fmt.Println(obstacle)
	}
	left, lookErr := v.clusters.Present(context.Background(), v.claimed)
	if len(left) > 0 {
		fmt.Println("These are left in the cluster:", preflight.List(left))
	}
	if wait.Interrupted(err) {
		return lookErr
	}
	return errors.Join(err, lookErr)
}

// namespaceIsGoing is true for a while after a removal, which does not wait for that.
func (v *visit) namespaceIsGoing(ctx context.Context) bool {
	return slices.ContainsFunc(v.claimed, func(o preflight.Object) bool {
		if !o.IsNamespace() {
			return false
		}
		live, _ := v.clusters.Live(ctx, o)
		return live != nil && live.DeletionTimestamp != nil
	})
}

// deleteServices returns what each remaining service says. They are settled if only user resources hold them.
func (v *visit) deleteServices(ctx context.Context) (obstacles []string, settled bool, err error) {
	services := &unstructured.UnstructuredList{}
	services.SetGroupVersionKind(v.kind)
	if err := v.Onboarding.Client.List(ctx, services); err != nil {
		return nil, false, err
	}
	var reasons []string
	for _, service := range services.Items {
		var obj struct {
			Status api.ServiceStatus `json:"status"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(service.Object, &obj); err != nil {
			return nil, false, err
		}
		reason := ""
		if ready := meta.FindStatusCondition(obj.Status.Conditions, api.ConditionReady); service.GetDeletionTimestamp() == nil {
			_ = v.Onboarding.Client.Delete(ctx, &service) // The next round tries again.
		} else if ready != nil {
			reason = ready.Reason
			obstacles = append(obstacles, fmt.Sprintf("The service %s stays: %s", service.GetName(), ready.Message))
		}
		reasons = append(reasons, reason)
	}
	return obstacles, !slices.ContainsFunc(reasons, func(reason string) bool { return reason != api.ReasonUserResourcesPresent }), nil
}
