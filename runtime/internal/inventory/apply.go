package inventory

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/cli-utils/pkg/kstatus/status"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/text"
)

// createOnly is a resourceVersion that no object has. An apply that carries it
// creates a missing object, and conflicts with one that has appeared meanwhile.
const createOnly = "1"

const fingerprintBytes = 12

// Obstacles returns the CRDs among objs that exist and may not be taken over. To
// install around them would start a second controller for someone else's resources.
func (c Clusters) Obstacles(ctx context.Context, objs []Object) ([]Outcome, error) {
	var obstacles []Outcome
	for _, obj := range objs {
		if obj.Wave != WaveCRD {
			continue
		}
		live, err := c.metadata(ctx, obj.Entry)
		if err != nil {
			return nil, err
		}
		if live != nil && c.objection(obj, live) != "" {
			obstacles = append(obstacles, Outcome{ID: obj.ID, Phase: api.ResourceConflict, Message: c.objection(obj, live), Unapplied: true})
		}
	}
	return obstacles, nil
}

// Apply brings objs, which must be announced in record, to their wanted state,
// and notes their fingerprints there. It writes only what is missing, changed in
// the plan, or changed in the cluster. A fault of one object is its outcome; the
// error is for a cluster that cannot be read. Only a namespace can be Terminating.
func (c Clusters) Apply(ctx context.Context, record *Record, objs []Object) ([]Outcome, error) {
	entries := make(map[ID]*Entry, len(record.Entries))
	for i := range record.Entries {
		entries[record.Entries[i].ID] = &record.Entries[i]
	}
	outcomes := make([]Outcome, 0, len(objs))
	closed := map[ID]bool{}
	for _, obj := range objs {
		if closed[obj.home()] {
			outcomes = append(outcomes, Outcome{ID: obj.ID, Phase: api.ResourceProgressing, Message: "its namespace is being deleted", Unapplied: true})
			continue
		}
		outcome, err := c.apply(ctx, obj, entries[obj.ID])
		if err != nil {
			return outcomes, err
		}
		if outcome.Phase == api.ResourceTerminating {
			closed[obj.ID] = true
		}
		outcomes = append(outcomes, outcome)
	}
	return outcomes, nil
}

func (c Clusters) apply(ctx context.Context, obj Object, entry *Entry) (Outcome, error) {
	outcome := func(phase api.ResourcePhase, message string) (Outcome, error) {
		return Outcome{ID: obj.ID, Phase: phase, Message: message, Unapplied: phase != api.ResourceReady}, nil
	}
	if entry.Established {
		// A CRD stays established, so its metadata can vouch for its megabyte of schema.
		live, err := c.metadata(ctx, *entry)
		if err != nil {
			return Outcome{}, err
		}
		if live != nil && live.DeletionTimestamp == nil && c.fingerprint(obj, live) == entry.Fingerprint {
			return outcome(api.ResourceReady, "")
		}
		entry.Established = false
	}

	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(obj.Content.GroupVersionKind())
	switch err := c.at(obj.ID).Get(ctx, client.ObjectKeyFromObject(obj.Content), live); {
	case meta.IsNoMatchError(err):
		return outcome(api.ResourceProgressing, fmt.Sprintf("the cluster does not serve this kind in %s", obj.Content.GetAPIVersion()))
	case apierrors.IsNotFound(err):
		live.SetResourceVersion(createOnly)
	case err != nil && obj.Wave == WaveCustom:
		return outcome(api.ResourceFailed, text.Cause(err)) // Its conversion webhook may be down.
	case err != nil:
		return Outcome{}, fmt.Errorf("reading %s: %w", obj.ID, err)
	case live.GetDeletionTimestamp() != nil && obj.Wave == WaveNamespace:
		return outcome(api.ResourceTerminating, namespaceWait(live))
	case live.GetDeletionTimestamp() != nil:
		return outcome(api.ResourceProgressing, "is being deleted, and will be made again once it is gone")
	case obj.Wave == WaveNamespace && obj.Location == api.LocationControlPlane && !c.Owner.Marked(live) && !obj.Adopt:
		return outcome(api.ResourceReady, "")
	case c.objection(obj, live) != "":
		return outcome(api.ResourceConflict, c.objection(obj, live))
	}

	if c.fingerprint(obj, live) != entry.Fingerprint {
		var err error
		live, err = c.write(ctx, obj, live)
		switch {
		case len(providerConflicts(err)) > 0:
			return outcome(api.ResourceConflict, "another provider wants a different value for "+text.List(providerConflicts(err), 3))
		case apierrors.IsConflict(err):
			return outcome(api.ResourceProgressing, "changed while it was being applied")
		case apierrors.IsNotFound(err):
			return outcome(api.ResourceProgressing, text.Cause(err)) // Its CRD or namespace is not there yet.
		case err != nil:
			return outcome(api.ResourceFailed, refusal(obj, err))
		}
		entry.Fingerprint = c.fingerprint(obj, live)
	}
	phase, message := readiness(live)
	entry.Established = obj.Wave == WaveCRD && phase == api.ResourceReady
	return Outcome{ID: obj.ID, Phase: phase, Message: message}, nil
}

// namespaceWait says what the namespace controller waits for.
func namespaceWait(live *unstructured.Unstructured) string {
	var namespace corev1.Namespace
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &namespace) // The server has validated it.
	message := "is being deleted"
	for _, condition := range namespace.Status.Conditions {
		if condition.Status == corev1.ConditionTrue {
			message += "; " + condition.Message
		}
	}
	return message
}

func refusal(obj Object, err error) string {
	if obj.GroupKind().String() == "Secret" {
		return SecretRefusal(err)
	}
	return text.Cause(err)
}

// SecretRefusal is the text of a failed write of a Secret. What a server or a webhook
// says may quote the content, so only the kind of failure and the fields are told.
func SecretRefusal(err error) string {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) {
		return text.Cause(err)
	}
	message := fmt.Sprintf("refused with status %d", failure.Status().Code)
	if details := failure.Status().Details; details != nil {
		for _, cause := range details.Causes {
			message += fmt.Sprintf(", %s %s", cause.Type, cause.Field)
		}
	}
	return message
}

// objection says why an existing object may not be written, if it may not.
func (c Clusters) objection(obj Object, live metav1.Object) string {
	switch mark := live.GetAnnotations()[c.Owner.markKey()]; {
	case c.Owner.Marked(live):
		return ""
	case mark != "":
		return "belongs to the service object " + strings.TrimPrefix(mark, markFormat)
	case c.Owner.shared(live) || obj.Adopt:
		return ""
	default:
		return fmt.Sprintf("exists and was not made by this provider; remove it, or hand it over with the annotation %s=%s", c.Owner.markKey(), c.Owner.markValue())
	}
}

// write applies obj if the live object is still the one that was judged. It takes
// fields back from anyone but another provider, who would take them back in turn.
func (c Clusters) write(ctx context.Context, obj Object, live metav1.Object) (*unstructured.Unstructured, error) {
	content := obj.Content.DeepCopy()
	content.SetResourceVersion(live.GetResourceVersion())
	config, owner := client.ApplyConfigurationFromUnstructured(content), client.FieldOwner(c.Owner.manager())
	if c.Owner.shared(live) {
		if err := c.at(obj.ID).Apply(ctx, config, owner); !apierrors.IsConflict(err) || len(providerConflicts(err)) > 0 {
			return content, err
		}
	}
	return content, c.at(obj.ID).Apply(ctx, config, owner, client.ForceOwnership)
}

// providerConflicts returns the fields that an apply lost to another spr provider.
func providerConflicts(err error) []string {
	var failure apierrors.APIStatus
	if !errors.As(err, &failure) || failure.Status().Details == nil {
		return nil
	}
	var fields []string
	for _, cause := range failure.Status().Details.Causes {
		if cause.Type == metav1.CauseTypeFieldManagerConflict && strings.Contains(cause.Message, `"`+managerPrefix) {
			fields = append(fields, cause.Field)
		}
	}
	slices.Sort(fields)
	return fields
}

// fingerprint changes when the wish does, or the live object drifts from it.
// Whoever changes or removes one of our fields takes it out of our field set, so
// that set shows drift without a comparison of values that the server has defaulted.
func (c Clusters) fingerprint(obj Object, live metav1.Object) string {
	var fields *metav1.FieldsV1
	for _, entry := range live.GetManagedFields() {
		if entry.Manager == c.Owner.manager() && entry.Operation == metav1.ManagedFieldsOperationApply {
			fields = entry.FieldsV1
		}
	}
	// The two kinds of read give the field set in different key orders.
	var ordered any
	raw, _ := json.Marshal(fields)
	_ = json.Unmarshal(raw, &ordered)

	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode([]any{live.GetUID(), obj.Content.Object, ordered}) // All of it came from JSON.
	return fmt.Sprintf("%x", hash.Sum(nil)[:fingerprintBytes])
}

func readiness(live *unstructured.Unstructured) (api.ResourcePhase, string) {
	result, err := status.Compute(live)
	switch {
	case err != nil:
		return api.ResourceFailed, "its status cannot be read: " + err.Error()
	case result.Status == status.CurrentStatus:
		return api.ResourceReady, ""
	case result.Status == status.FailedStatus:
		return api.ResourceFailed, result.Message
	default:
		return api.ResourceProgressing, result.Message
	}
}
