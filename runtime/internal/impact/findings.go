package impact

import (
	"context"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// maxLosses is how many bytes of a message may describe the losses.
const maxLosses = 400

// Blocks reports whether the findings keep the upgrade from going ahead.
func (f Findings) Blocks() bool { return f.Cause() != status.Cause{} }

// Cause returns why the upgrade is blocked. A cause that the tenant cannot waive comes first.
func (f Findings) Cause() status.Cause {
	switch {
	case len(f.Foreign)+len(f.Refused)+len(f.Stranded.Blockers) > 0:
		return status.ChangeRefused
	case len(f.InUse.Blockers) > 0:
		return status.UserResourcesPresent
	case len(f.Losses) > 0:
		return status.FieldsWouldBeLost
	default:
		return status.Cause{}
	}
}

// Blockers returns the user resources that block the upgrade.
func (f Findings) Blockers(hideNames bool) []api.Blocker {
	blockers := slices.Concat(f.Stranded.Blockers, f.InUse.Blockers)
	for _, loss := range f.Losses {
		blocker := api.Blocker{Group: loss.Kind().Group, Kind: loss.Kind().Kind, Count: loss.Count}
		for _, victim := range loss.Examples {
			blocker.Examples = append(blocker.Examples, api.Example{Namespace: victim.Namespace, Name: victim.Name})
		}
		blockers = append(blockers, blocker)
	}
	for i := range blockers {
		if hideNames {
			blockers[i].Examples = nil
		}
	}
	return blockers
}

// Message says what blocks subject, such as "Version 2". It names both dropped kinds and dropped fields, because one
// annotation accepts both losses.
func (f Findings) Message(subject string, hideNames bool) string {
	if stranded := len(f.Stranded.Blockers); stranded > 0 {
		return subject + " serves none of the API versions that these have now, so they cannot be migrated: " + text.Blockers(f.Blockers(hideNames)[:stranded], maxLosses) +
			". Change to a version in between first, which serves an old and a new one"
	}
	if len(f.Foreign)+len(f.Refused) > 0 {
		return subject + " cannot be applied: " + status.Describe(slices.Concat(f.Foreign, f.Refused))
	}
	var parts []string
	if inUse := f.InUse; len(inUse.Blockers) > 0 {
		if hideNames {
			inUse = inUse.WithoutNames()
		}
		parts = append(parts, subject+" drops kinds that are in use. "+inUse.Message())
	}
	if len(f.Losses) > 0 {
		parts = append(parts, subject+" drops fields that are in use. Remove them in the ControlPlane first: "+describe(f.Losses, hideNames))
	}
	if len(parts) > 1 {
		parts[0] = text.Truncate(parts[0], 320)
	}
	return strings.Join(parts, ". ")
}

// describe leaves out examples until the text fits maxLosses.
func describe(losses []Loss, hideNames bool) string {
	kinds := make([]string, len(losses))
	for shown := 5; shown > 0; shown-- {
		for i, loss := range losses {
			var examples, all []string
			for _, victim := range loss.Examples[:min(shown, len(loss.Examples))] {
				examples = append(examples, text.Name(victim.Namespace, victim.Name)+" ["+text.List(victim.Fields, 3)+"]")
				all = append(all, victim.Fields...)
			}
			detail := text.Sample(examples, loss.Count)
			if hideNames {
				detail = text.List(slices.Compact(slices.Sorted(slices.Values(all))), 3)
			}
			kinds[i] = fmt.Sprintf("%d %s (%s)", loss.Count, loss.Kind().Kind, detail)
		}
		if all := strings.Join(kinds, ", "); len(all) <= maxLosses {
			return all
		}
	}
	return text.Truncate(text.List(kinds, 3), maxLosses)
}

// Wait returns a function that returns when the check is worth repeating. It returns nil if there is nothing to watch.
func (f Findings) Wait(cluster *platform.Cluster) func(context.Context) error {
	if len(f.Stranded.Blockers) > 0 {
		return func(ctx context.Context) error { return cluster.Guard.Wait(ctx, f.Stranded) }
	}
	switch f.Cause() {
	case status.UserResourcesPresent:
		return func(ctx context.Context) error { return cluster.Guard.Wait(ctx, f.InUse) }
	case status.FieldsWouldBeLost:
		return func(ctx context.Context) error { return awaitEdit(ctx, cluster.Config, f.Losses[0]) }
	default:
		return nil
	}
}

// awaitEdit watches only the first blocking resource, because the upgrade cannot go ahead before that one is edited.
// Watching all of them would repeat the check at every write of their controller.
func awaitEdit(ctx context.Context, config *rest.Config, loss Loss) error {
	config, victim := rest.CopyConfig(config), loss.Examples[0]
	config.Timeout = 0
	cluster, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	w, err := cluster.Resource(loss.Resource).Namespace(victim.Namespace).Watch(ctx, metav1.ListOptions{
		ResourceVersion: loss.ResourceVersion, FieldSelector: fields.OneTermEqualSelector(metav1.ObjectNameField, victim.Name).String(),
	})
	if err != nil {
		return err
	}
	defer w.Stop()
	for event := range w.ResultChan() {
		obj, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return fmt.Errorf("the watch of %s has failed", loss.Live.Name)
		}
		if event.Type == watch.Deleted || obj.Generation != victim.Generation {
			break
		}
	}
	return nil
}
