package impact

import (
	"cmp"
	"hash/crc32"
	"regexp"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/crds"
	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// Harm is what a write would do to something of the tenant's. Consent tokens depend on these values.
type Harm string

const (
	// Unmigratable resources have no API version that the old and the new CRD both serve. No consent covers that.
	Unmigratable Harm = "Unmigratable"
	// Deleted objects would be deleted, by us or by the garbage collector.
	Deleted Harm = "Deleted"
	// Unattended resources would have no controller.
	Unattended Harm = "Unattended"
	// Unreadable resources would have no conversion webhook.
	Unreadable Harm = "Unreadable"
	// Unmounted claims would stay, but the service would run without them.
	Unmounted Harm = "Unmounted"
	// Invalid resources could not be updated or finalized.
	Invalid Harm = "Invalid"
	// FieldsDropped resources have fields that the new schema lacks.
	FieldsDropped Harm = "FieldsDropped"
	// Overwritten objects have values of the tenant's that the plan would replace.
	Overwritten Harm = "Overwritten"
	// Downgraded workloads run a newer version than the plan has.
	Downgraded Harm = "Downgraded"
	// Unchecked kinds cannot be read, so nobody knows what their resources would lose.
	Unchecked Harm = "Unchecked"
)

// Loss is one harm to the objects of one kind.
type Loss struct {
	Harm Harm
	Kind schema.GroupKind
	// Fields are all the fields that are harmed, with [*] for any item. They are sorted.
	Fields []string
	// unnamed has a checksum of each field beyond maxFields, so that a token covers no further one.
	unnamed sets.Set[uint32]
	Count   int64
	// Examples are the first few of the objects.
	Examples []Example
	// By is the deleted object that the garbage collector would start from, if any.
	By objects.ID
	// Detail may quote a resource.
	Detail string
}

// Example is one harmed object.
type Example struct {
	api.Example
	Fields []string
	// watched is what the check saw of the object. It is zero if the object cannot be watched.
	watched watched
}

// Findings are the result of a check.
type Findings struct {
	// Foreign objects belong to someone else, and Refused ones cannot be written.
	Foreign, Refused []objects.Outcome
	// Losses include those that Consent allows.
	Losses []Loss
	// Unread are the kinds whose conversion webhook is down. They block a write, but not the upgrade that may fix the webhook.
	Unread  []Loss
	Consent Consent
	// Retain are the dropped objects that must stay, because they hold data.
	Retain []objects.ID

	// CRDs can be migrated and applied, unless something blocks. Postponed ones cannot be checked yet.
	CRDs      []crds.Change
	Postponed []Postponed

	// deletes is set if any object is still to be deleted, and terminating if any has been.
	deletes, terminating bool
	// deletedCRDs would be deleted with those objects.
	deletedCRDs []string
}

type Postponed struct{ CRD, Cause string }

const (
	maxExamples = 5
	// maxFields bounds how many names are kept for a map whose keys differ in each resource.
	maxFields = 200
)

var index = regexp.MustCompile(`\[[^\]]*\]`)

// Note adds a loss for one object that the caller has found.
func (f *Findings) Note(loss Loss, id objects.ID, paths ...string) {
	f.note(loss, resource{Object: &metav1.ObjectMeta{Namespace: id.Namespace, Name: id.Name}, kind: id.GroupKind().WithVersion("")}, paths...)
}

// note counts obj in the Loss that has the same harm and kind.
func (f *Findings) note(loss Loss, obj resource, paths ...string) {
	loss.Kind = obj.kind.GroupKind()
	i := slices.IndexFunc(f.Losses, func(other Loss) bool { return other.Harm == loss.Harm && other.Kind == loss.Kind })
	if i < 0 {
		i, f.Losses = len(f.Losses), append(f.Losses, loss)
	}
	into := &f.Losses[i]
	if slices.ContainsFunc(into.Examples, func(e Example) bool { return e.Namespace == obj.GetNamespace() && e.Name == obj.GetName() }) {
		into.Count-- // It was read in another API version, or another rule has found it.
	} else if len(into.Examples) < maxExamples {
		example := Example{Example: api.Example{Namespace: obj.GetNamespace(), Name: obj.GetName()}, Fields: paths, watched: watch(obj)}
		if obj.GetDeletionTimestamp() != nil {
			example.Finalizers = slices.Sorted(slices.Values(obj.GetFinalizers()))[:min(len(obj.GetFinalizers()), maxExamples)]
		}
		into.Examples = append(into.Examples, example)
	}
	into.Count++
	for _, path := range paths {
		path = index.ReplaceAllString(path, "[*]")
		if _, named := slices.BinarySearch(into.Fields, path); !named && len(into.Fields) >= maxFields {
			if into.unnamed == nil {
				into.unnamed = sets.New[uint32]()
			}
			into.unnamed.Insert(crc32.ChecksumIEEE([]byte(path)))
			path = "*"
		}
		if at, found := slices.BinarySearch(into.Fields, path); !found {
			into.Fields = slices.Insert(into.Fields, at, path)
		}
	}
}

func (f *Findings) noteUnread(kind schema.GroupKind, cause error) {
	f.Unread = append(f.Unread, Loss{Harm: Unchecked, Kind: schema.GroupKind{Kind: kind.Kind}, Detail: text.Cause(cause)})
}

// strict returns the findings for a write that is about to be made, which nothing may leave unchecked.
func (f Findings) strict() Findings {
	f.Losses, f.Unread = f.all(), nil
	return f
}

func (f Findings) all() []Loss { return slices.Concat(f.Losses, f.Unread) }

// Blocking returns the losses that the consent does not cover, the most serious first.
func (f Findings) Blocking() []Loss {
	blocking := slices.DeleteFunc(slices.Clone(f.Losses), func(loss Loss) bool { return f.Consent.allows(loss, f.all()) })
	slices.SortStableFunc(blocking, func(a, b Loss) int { return cmp.Compare(rank(a.Harm), rank(b.Harm)) })
	return blocking
}

// named returns the losses that a tenant is told about. That includes those that are allowed already, because the next token covers them too.
func (f Findings) named() []Loss {
	if !f.Blocks() {
		return nil
	}
	return append(f.Blocking(), f.allowed()...)
}

func (f Findings) allowed() []Loss {
	return slices.DeleteFunc(slices.Clone(f.Losses), func(loss Loss) bool { return !f.Consent.allows(loss, f.all()) })
}

// Blocks reports whether the writes must not be made.
func (f Findings) Blocks() bool { return f.Cause() != status.Cause{} }

// Cause returns why the writes are blocked. A cause that no consent covers comes first.
func (f Findings) Cause() status.Cause {
	if len(f.Foreign)+len(f.Refused) > 0 {
		return status.ChangeRefused
	} else if blocking := f.Blocking(); len(blocking) > 0 {
		return harms[rank(blocking[0].Harm)].cause
	}
	return status.Cause{}
}

// Token returns the value of allow-upgrade that accepts all the losses, or "" if that would not be enough.
func (f Findings) Token() string {
	if len(f.Foreign)+len(f.Refused) > 0 || slices.ContainsFunc(f.Losses, func(loss Loss) bool { return loss.Harm == Unmigratable }) {
		return ""
	}
	return f.Consent.token(f.all(), f.Losses)
}

// TokenUnchecked is like Token, and also accepts that some kinds are not checked.
func (f Findings) TokenUnchecked() string { return f.strict().Token() }

// Blockers returns the harmed objects for status, with one entry for each kind.
func (f Findings) Blockers(hideNames bool) (blockers []api.Blocker) {
	for _, loss := range f.named() {
		if loss.Count > 0 && !slices.ContainsFunc(blockers, func(b api.Blocker) bool { return b.Group == loss.Kind.Group && b.Kind == loss.Kind.Kind }) {
			blocker := api.Blocker{Group: loss.Kind.Group, Kind: loss.Kind.Kind, Count: loss.Count}
			for _, example := range loss.Examples {
				if !hideNames {
					blocker.Examples = append(blocker.Examples, example.Example)
				}
			}
			blockers = append(blockers, blocker)
		}
	}
	return blockers
}

// Denial is the error for a write that the check has blocked.
type Denial struct {
	Findings
	hideNames bool
}

func (d *Denial) Error() string { return d.Message("the plan", d.hideNames, 280) }
func (d *Denial) Unwrap() error { return objects.ErrWouldLose }
