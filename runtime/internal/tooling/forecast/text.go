package forecast

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/helm"
	"github.com/spr/spr/runtime/internal/objects"
)

// A list shows up to maxItems items, and each kind shows up to maxFields fields.
const maxItems, maxFields = 15, 5

// Text formats the report for an author, with the most serious findings first. If all is set, no list is shortened.
func (r Report) Text(from, to string, all bool) string {
	p := page{all: all}
	fmt.Fprintf(&p, "Objects from %s to %s: %d new, %d changed, %d dropped.\n", from, to, r.Added, r.Changed, r.Dropped)
	head := p.Len()

	if r.InstallsCRDs {
		p.WriteString("\nWarning: the service may install CRDs itself. If it removes or changes those, that is\nneither shown here nor checked before the change. Read its release notes.\n")
	}
	if r.Chart != nil && r.Chart.NoUpgrade != nil {
		p.WriteString(failedUpgrade(r.Chart.NoUpgrade, from))
	}
	p.list("Refused: the change waits with "+api.ReasonChangeRefused+", as these are never replaced", each(r.Refused, Immutable.refusal))
	waitsFor := "resources with finalizers"
	if r.LosesWorkload {
		waitsFor = "any resources, as a workload is removed too"
	}
	p.list("Removed kinds. Their CRDs stay, and the change waits while they have\n"+waitsFor, r.Kinds)
	p.list("Removed API versions", each(r.Versions, VersionLoss.line))
	p.list("Removed fields. The change waits while a resource sets one", p.fields(r.Fields, true))
	p.list("Removed fields that cause no wait, from a status or a version that is not stored", p.fields(r.Fields, false))
	p.list("Replaced, as these fields cannot change", each(r.Replaced, Immutable.replacement))
	p.list("Jobs that run", each(r.Jobs, Job.line))
	p.list("Pruned", each(r.Pruned, name))
	p.list("Claims and volumes that are retained, with their data", each(r.Claims, Claim.line))
	p.list("Dropped, but left in place", each(r.Kept, name))
	p.list("Hooks that run, in this order", each(r.Hooks, func(h Hook) string { return fmt.Sprintf("%-12s  %s", h.Event, name(h.ID)) }))
	if p.Len() == head {
		p.WriteString("No kind or field is removed, nothing is replaced or pruned, and no hook runs.\n")
	}

	p.list("Refused unless the cluster can expand the claim, or has chosen the same", each(r.Uncertain, Immutable.line))
	unknown := []string{
		"which resources and fields tenants use, and what they have marked as kept",
		"what validation, webhooks and quotas refuse",
		"what your Plan adds, changes or skips",
	}
	if c := r.Chart; c != nil {
		p.list("Random values were not compared. Unless the chart looks them up, they change\nin these, and a Job among them runs again", c.Random)
		unknown = append(unknown, "what the chart makes of lookup, .Capabilities and the operator's own values")
	}
	p.list("Not known without a cluster and your Plan", unknown)
	return p.String()
}

func failedUpgrade(failure *helm.UpgradeError, from string) string {
	verdict := "Refused: the change fails"
	if !failure.Certain() {
		verdict = "Warning: the change may fail"
	}
	return fmt.Sprintf("\n%s with %s, as the chart does not render as an upgrade from %s:\n%s\n"+
		"Give it the values that it asks for, offer a version in between, or have Plan refuse\nthis change with provider.InvalidSpec. The rest of this report compares an install.\n",
		verdict, api.ReasonPlanFailed, from, failure.Detail())
}

type page struct {
	strings.Builder
	all bool
}

func (p *page) list(heading string, items []string) {
	if len(items) > 0 {
		fmt.Fprintf(p, "\n%s:\n  %s\n", heading, strings.Join(p.bounded(items, maxItems), "\n  "))
	}
}

func (p *page) bounded(items []string, limit int) []string {
	if p.all || len(items) <= limit+1 {
		return items
	}
	return append(slices.Clone(items[:limit]), fmt.Sprintf("and %d more, which --all lists", len(items)-limit))
}

func (p *page) fields(losses []FieldLoss, blocks bool) (items []string) {
	for _, loss := range losses {
		if loss.Blocks == blocks {
			items = append(items, loss.Kind+" "+loss.Version+"\n    "+strings.Join(p.bounded(loss.Paths, maxFields), "\n    "))
		}
	}
	return items
}

func each[T any](items []T, line func(T) string) []string {
	lines := make([]string, len(items))
	for i, item := range items {
		lines[i] = line(item)
	}
	return lines
}

// name leaves out the namespace on a workload cluster, where each tenant has its own.
func name(id objects.ID) string {
	if id.Location == api.LocationWorkload {
		return id.Kind + " " + id.Name + " (workload cluster)"
	}
	return id.String()
}

func (i Immutable) line() string { return name(i.ID) + ": " + strings.Join(i.Fields, ", ") }

func (i Immutable) refusal() string {
	if i.Kept {
		return i.line() + " cannot change, and it is marked as kept"
	}
	return i.line() + " cannot change, and it may hold data"
}

func (i Immutable) replacement() string {
	switch {
	case i.NewPods:
		return i.line() + "\n    Its pods are recreated. Its claims stay as they are."
	case i.IsStatefulSet():
		return i.line() + "\n    Its pods are adopted. Its claims stay as they are."
	case i.Kind == "Secret" || i.Kind == "ConfigMap":
		return i.line() + "\n    It is refused instead where others have written to it."
	default:
		return i.line()
	}
}

func (v VersionLoss) line() string {
	line := strings.TrimSuffix(v.Kind+": "+strings.Join(v.Gone, ", "), ": ")
	switch {
	case v.Stranded:
		return line + "\n    No served version is shared, so the change is refused while there are\n    resources. Offer a version in between that serves an old and a new one."
	case v.MovedTo != "":
		return line + "\n    Its resources are migrated to " + v.MovedTo + "."
	default:
		return line
	}
}

func (j Job) line() string {
	switch {
	case j.IfExpired:
		return name(j.ID) + " runs again, where its TTL has removed it"
	case j.Again:
		return name(j.ID) + " runs again"
	default:
		return name(j.ID) + " is new"
	}
}

func (c Claim) line() string {
	if c.Template != "" {
		return "those from the template " + c.Template + " of " + name(c.ID)
	}
	return name(c.ID)
}
