package impact

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spr/spr/runtime/internal/status"
	"github.com/spr/spr/runtime/internal/status/text"
)

// harms has the reason and the words for each harm, the most serious first. In the words, %s stands for the harmed objects.
var harms = []struct {
	harm  Harm
	cause status.Cause
	words string
}{
	{Unmigratable, status.ChangeRefused, "serves none of the API versions that these have now, so they cannot be migrated: %s. Change to a version in between first, which serves an old and a new one"},
	{Downgraded, status.ChangeRefused, "would downgrade these: %s. Order the version that is running first"},
	{Deleted, status.UserResourcesPresent, "would delete these, which hold data: %s"},
	{Unattended, status.UserResourcesPresent, "drops the controller of resources that are in use. Delete these from the ControlPlane first: %s"},
	{Unreadable, status.UserResourcesPresent, "drops the conversion webhook without which these cannot be read. Delete them from the ControlPlane first: %s"},
	{Unmounted, status.UserResourcesPresent, "would start the service without the data in these: %s"},
	{Invalid, status.UserResourcesPresent, "has a schema under which these could not be updated or deleted. Correct them in the ControlPlane first: %s"},
	{FieldsDropped, status.FieldsWouldBeLost, "drops fields that are in use. Remove them first: %s"},
	{Overwritten, status.FieldsWouldBeLost, "would replace or remove values that the provider did not set: %s"},
	{Unchecked, status.CheckFailed, "cannot be checked, because these cannot be read: %s"},
}

func rank(harm Harm) int {
	for i, row := range harms {
		if row.harm == harm {
			return i
		}
	}
	panic("the table of harms lacks " + harm)
}

// Message says in at most limit bytes what blocks subject, such as "Version 2". It names every loss, because one token accepts them all.
func (f Findings) Message(subject string, hideNames bool, limit int) string {
	if len(f.Foreign)+len(f.Refused) > 0 {
		return text.Truncate(subject+" cannot be applied: "+status.Describe(slices.Concat(f.Foreign, f.Refused)), limit)
	}
	// Examples are left out until the text fits.
	var message string
	for shown := maxExamples; shown >= 0; shown-- {
		if message = subject + " " + sentences(f.named(), shown, hideNames); len(message) <= limit {
			break
		}
	}
	return text.Truncate(message, limit)
}

// Accepted describes the losses that the consent covers. It is empty if there are none.
func (f Findings) Accepted() string {
	var parts []string
	for _, loss := range f.allowed() {
		parts = append(parts, string(loss.Harm)+": "+describe(loss, 0, true))
	}
	return strings.Join(parts, "; ")
}

func sentences(losses []Loss, shown int, hideNames bool) string {
	var all []string
	for _, row := range harms {
		var kinds []string
		for _, loss := range losses {
			if loss.Harm == row.harm {
				kinds = append(kinds, describe(loss, shown, hideNames))
			}
		}
		if len(kinds) > 0 {
			all = append(all, fmt.Sprintf(row.words, strings.Join(kinds, ", ")))
		}
	}
	return strings.Join(all, ". It also ")
}

// describe returns, for example, "2 Note (default/a [spec.colour] and 1 more)".
func describe(loss Loss, shown int, hideNames bool) string {
	if loss.Harm == Unchecked {
		return loss.Kind.Kind + " (" + text.Abridge(loss.Detail, 200) + ")"
	}
	if hideNames {
		loss.Examples, loss.Detail = nil, ""
	}
	var examples, named, details []string
	for _, e := range loss.Examples[:min(shown, len(loss.Examples))] {
		example := text.Name(e.Namespace, e.Name)
		if len(e.Fields) > 0 {
			example += " [" + text.List(e.Fields, 3) + "]"
		}
		examples = append(examples, example)
		for _, path := range e.Fields[:min(len(e.Fields), 3)] {
			named = append(named, index.ReplaceAllString(path, "[*]"))
		}
	}
	if len(examples) > 0 {
		details = append(details, text.Sample(examples, loss.Count))
	}
	if others := slices.DeleteFunc(slices.Clone(loss.Fields), func(path string) bool { return slices.Contains(named, path) }); len(others) > 0 {
		details = append(details, text.List(others, 3+shown))
	}
	if loss.Detail != "" && shown > 0 {
		details = append(details, text.Truncate(loss.Detail, 150))
	}
	description := fmt.Sprint(loss.Count, " ", loss.Kind.Kind)
	if len(details) > 0 {
		description += " (" + strings.Join(details, "; ") + ")"
	}
	if loss.By.Name != "" {
		description += " through " + loss.By.String()
	}
	return description
}
