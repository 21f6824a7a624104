package plan

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/generated"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// This file implements Plan.Once, and with it the rendering of charts. A result is built once and stored. Its generated
// values must survive three events, and the package generated handles all of them:
//
//   - The inputs change: keepFromPrevious.
//   - The stored result was lost, or restored from a backup: outdatedResults, and then correct.
//   - Another tool's installation is taken over: inherit.

// onceCall is one call of Once.
type onceCall struct {
	name, inputs string
	// build gets the result that the service runs with, if there is one.
	build    func(previous []client.Object) ([]client.Object, error)
	previous []client.Object
	// namespace is set for a chart, as the default for its objects.
	namespace string
	isChart   bool
}

// usedResult is a stored result that the plan has used.
type usedResult struct {
	name, namespace string
	objs            []client.Object
	// pending is set if the service runs with a result for other inputs. fresh is set if the result was just built.
	pending, fresh bool
}

// Once returns the stored result for the inputs. If there is none, it builds one and stores it.
func (l *liveEnv) Once(ctx context.Context, name, inputs string, build func() ([]client.Object, error)) ([]client.Object, error) {
	return l.once(ctx, onceCall{name: name, inputs: inputs, build: func([]client.Object) ([]client.Object, error) { return build() }})
}

func (l *liveEnv) once(ctx context.Context, call onceCall) ([]client.Object, error) {
	if l.from != nil {
		return l.inherit(ctx, call)
	}
	if l.mode == reproducing {
		objs, err := l.stored.Applied(ctx, l.on.Workload, call.name)
		if err == nil && objs == nil {
			err = fmt.Errorf("no objects are stored as %q", call.name)
		}
		return objs, err
	}
	slot, err := l.stored.Find(ctx, l.on.Workload, call.name, call.inputs)
	objs := slot.Objects
	if call.previous = objs; slot.Pending {
		call.previous = slot.Previous
	}
	occasion, outdated := l.outdated[call.name]
	switch {
	case err != nil:
	case objs == nil && l.mode == comparing:
		err = ErrOtherInputs
	case objs == nil:
		objs, err = l.buildInto(ctx, slot, call)
	case outdated:
		objs, err = l.correct(ctx, slot, call, occasion)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.differs = l.differs || errors.Is(err, ErrOtherInputs)
	if slot.Pending {
		l.pending = append(l.pending, call.name)
	}
	if err == nil {
		// CRDs are most of a chart, and too large to copy on every reconcile.
		small := slices.DeleteFunc(slices.Clone(objs), func(obj client.Object) bool {
			return obj.GetObjectKind().GroupVersionKind().Group == objects.CRD("").Group
		})
		l.used = append(l.used, usedResult{call.name, call.namespace, deepCopies(small), slot.Pending, slot.Objects == nil})
	}
	if kube.IsWriteConflict(err) {
		return nil, status.Explain(err, status.PlanFailed) // The conflict is then recognized when the author's Plan returns it.
	}
	return objs, err
}

func (l *liveEnv) buildInto(ctx context.Context, slot record.Slot, call onceCall) ([]client.Object, error) {
	objs, err := l.build(call)
	if err == nil && slot.Pending {
		err = l.keepFromPrevious(ctx, call, objs)
	}
	if err != nil || l.mode == drafting {
		return asObjects(objs), err
	}
	return slot.Store(ctx, asObjects(objs))
}

// keepFromPrevious gives a result for new inputs the generated values that the service runs with.
func (l *liveEnv) keepFromPrevious(ctx context.Context, call onceCall, objs []*unstructured.Unstructured) error {
	if !call.isChart {
		// For an author, new inputs are the way to get new values. But if the cluster has moved on from the stored result, that
		// has already happened.
		if movedOn, err := l.differsFromLive(ctx, call.previous, "", false); !movedOn {
			return err
		}
		return l.keep(call, objs, generated.SameInputs, l.liveSources(ctx, "")...)
	}
	stored := generated.Among(contents(call.previous))
	if !slices.ContainsFunc(objs, func(obj *unstructured.Unstructured) bool {
		old, _ := stored.Find(obj)
		return old == nil || generated.Differs(obj, old)
	}) && !l.rec.Inventory.Distrusted() {
		return nil // No string has changed, so a second render would find nothing to keep.
	}
	return l.keep(call, objs, generated.NewInputs, append(l.liveSources(ctx, call.namespace), stored)...)
}

// outdatedResults names the stored results that differ from the clusters in a way that may be a generated value.
func (l *liveEnv) outdatedResults(ctx context.Context) (map[string]generated.Occasion, error) {
	outdated := map[string]generated.Occasion{}
	for _, result := range l.used {
		objs, lost := result.objs, result.fresh && !result.pending
		if result.pending {
			// It is meant to differ from the objects that the record knows.
			objs = slices.DeleteFunc(objs, func(obj client.Object) bool {
				return l.rec.Inventory.Knows(obj.GetObjectKind().GroupVersionKind().GroupKind(), obj.GetName())
			})
		}
		// Reading every object is worth it only if there is a sign of a restore.
		all := l.rec.Inventory.Distrusted() || lost && l.rec.Inventory.State != objects.NotInstalled
		switch differs, err := l.differsFromLive(ctx, objs, result.namespace, all); {
		case err != nil:
			return nil, err
		case differs && lost:
			outdated[result.name] = generated.SameInputs
		case differs:
			// The certificates stay as they are stored. The live ones may be a mix, if an upgrade has stopped halfway.
			outdated[result.name] = generated.NewInputs
		}
	}
	return outdated, nil
}

// correct gives a stored result the generated values that the clusters have. Any other difference is for the upgrade to undo.
func (l *liveEnv) correct(ctx context.Context, slot record.Slot, call onceCall, occasion generated.Occasion) ([]client.Object, error) {
	if err := l.keep(call, contents(slot.Objects), occasion, l.liveSources(ctx, call.namespace)...); err != nil {
		return nil, err
	}
	return slot.Store(ctx, slot.Objects)
}

// Predecessor is an installation that another tool made.
type Predecessor struct {
	// Places are the objects from an earlier run of the plan. They tell which namespace each object is in.
	Places []objects.Object
	// History returns the history of a release, with Ours unset. Its Revision is the revision to render.
	History func(namespace, name string) History
}

// Inherit is like Make, for a service that another tool installed. It rebuilds every result of Once, and replaces the
// generated values with the live ones, or else with the stored ones. It returns those results in Unstored. Each release
// has the revision that was rendered.
func (p Planner) Inherit(ctx context.Context, on platform.Clusters, rec *record.Record, from Predecessor) (Plan, error) {
	env := p.env(on, rec)
	env.from, env.places = &from, placesOf(from.Places)
	return p.current(ctx, env)
}

func (l *liveEnv) inherit(ctx context.Context, call onceCall) ([]client.Object, error) {
	// A retained volume may need a password that only the stored result still has.
	slot, err := l.stored.Find(ctx, nil, call.name, call.inputs)
	if err != nil {
		return nil, err
	}
	objs, err := l.build(call)
	if err == nil {
		err = l.keep(call, objs, generated.SameInputs, append(l.liveSources(ctx, call.namespace), generated.Among(contents(slot.Objects)))...)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.unstored = append(l.unstored, record.StoredResult{Name: call.name, Inputs: call.inputs, Objects: asObjects(objs)})
	return deepCopies(asObjects(objs)), err
}

// keep builds a second time, to learn which strings of objs are generated, and gives those their old values.
func (l *liveEnv) keep(call onceCall, objs []*unstructured.Unstructured, occasion generated.Occasion, sources ...generated.Source) error {
	again, err := l.build(call)
	if err != nil {
		return err
	}
	return generated.Keep(objs, again, occasion, sources...)
}

func (l *liveEnv) build(call onceCall) ([]*unstructured.Unstructured, error) {
	objs, err := call.build(call.previous)
	if err != nil {
		return nil, err
	}
	converted := make([]*unstructured.Unstructured, len(objs))
	for i, obj := range objs {
		if converted[i], err = objects.Convert(obj, l.stored.Scheme); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

func asObjects(all []*unstructured.Unstructured) []client.Object {
	objs := make([]client.Object, len(all))
	for i, obj := range all {
		objs[i] = obj
	}
	return objs
}

// deepCopies protects objects from an author who edits what Once has returned.
func deepCopies(objs []client.Object) []client.Object {
	copies := make([]client.Object, len(objs))
	for i, obj := range objs {
		copies[i] = obj.DeepCopyObject().(client.Object)
	}
	return copies
}
