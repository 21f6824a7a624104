package impact

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/status"
)

func dropped(kind string, fields ...string) Loss {
	return Loss{Harm: FieldsDropped, Kind: schema.GroupKind{Kind: kind}, Fields: fields, Count: 1}
}

func many(n int, loss func(name string) Loss) (losses []Loss) {
	for i := range n {
		losses = append(losses, loss(fmt.Sprint("name", i)))
	}
	return losses
}

func TestWhatATokenAllows(t *testing.T) {
	both, claims := dropped("Note", "spec.a", "spec.b"), Loss{Harm: Deleted, Kind: schema.GroupKind{Kind: "PersistentVolumeClaim"}, Count: 1}
	kinds := many(40, func(name string) Loss { return dropped(name, "spec.a") })
	wide := dropped("Note", strings.Split("a b c d e f g h i j k l m n o p", " ")...)
	more := both
	more.Count, more.Examples = 7, []Example{{Example: api.Example{Name: "new"}}}
	for _, c := range []struct {
		why          string
		printed, now []Loss
		target       string
		allowed      bool
	}{
		{"the same losses", []Loss{both, claims}, []Loss{claims, both}, "2", true},
		{"other objects with the same fields", []Loss{both}, []Loss{more}, "2", true},
		{"fewer losses", []Loss{both, claims}, []Loss{dropped("Note", "spec.b")}, "2", true},
		{"many fields", []Loss{wide, claims}, []Loss{wide}, "2", true},
		{"many kinds", kinds, kinds, "2", true},
		{"another version", []Loss{both}, []Loss{both}, "3", false},
		{"one more field", []Loss{dropped("Note", "spec.a")}, []Loss{both}, "2", false},
		{"one more kind", []Loss{both}, []Loss{both, claims}, "2", false},
		{"one more among many kinds", kinds, append(slices.Clone(kinds), claims), "2", false},
		{"the same field of another kind", []Loss{both}, []Loss{dropped("Board", "spec.a")}, "2", false},
		{"another harm to the same kind", []Loss{{Harm: Unmounted, Kind: claims.Kind}}, []Loss{claims}, "2", false},
		{"the whole of a resource that was to lose a field", []Loss{both}, []Loss{{Harm: Deleted, Kind: both.Kind}}, "2", false},
	} {
		token := Findings{Losses: c.printed, Consent: Consent{Target: "2"}}.Token()
		NewWithT(t).Expect(token).To(MatchRegexp(`^loss(-[0-9a-f]{10}){1,12}$`), c.why)
		NewWithT(t).Expect(Findings{Losses: c.now, Consent: Consent{c.target, token}}.Blocks()).To(Equal(!c.allowed), c.why)
	}
}

func TestAMessageNamesAllThatItsTokenAllows(t *testing.T) {
	found := Findings{Losses: []Loss{dropped("Note", "spec.a")}}
	found.Consent.Token = found.Token()
	found.Losses = append(found.Losses, dropped("Board", "spec.b"))
	NewWithT(t).Expect(found.Message("Version 2", false, 500)).To(ContainSubstring("1 Board (spec.b), 1 Note (spec.a)"))
	NewWithT(t).Expect(found.Blockers(false)).To(HaveLen(2))
}

func TestWhatNoTokenAllows(t *testing.T) {
	g := NewWithT(t)
	found := Findings{Losses: []Loss{dropped("Note", "spec.a")}, Consent: Consent{"2", "true"}}
	g.Expect(found.Blocks()).To(BeTrue())
	g.Expect(found.Advice("allow", "")).To(HaveSuffix("does not allow this loss. To accept it, set allow=" + found.Token()))

	found.Losses = append(found.Losses, Loss{Harm: Unmigratable})
	g.Expect(found.Advice("allow", "")).To(BeEmpty())
}

func TestAKindThatCannotBeReadBlocksTheWriteButNotTheUpgrade(t *testing.T) {
	g, found := NewWithT(t), Findings{Losses: []Loss{dropped("Note", "spec.a")}}
	found.noteUnread(schema.GroupKind{Kind: "Board"}, errors.New("down"))
	found.Consent.Token = found.Token()
	g.Expect(found.Blocks()).To(BeFalse())
	g.Expect(found.strict().Cause()).To(Equal(status.CheckFailed))
	found.Consent.Token = found.TokenUnchecked()
	g.Expect(found.strict().Blocks()).To(BeFalse())
}

func TestAMessageIsBoundedAndCanHideNames(t *testing.T) {
	var found Findings
	for i := range 1000 {
		found.Note(Loss{Harm: FieldsDropped}, objects.ID{Kind: fmt.Sprint("Kind", i%4), Name: fmt.Sprint("secret-name-", i)}, fmt.Sprintf("spec.items[%d].colour", i))
	}
	g := NewWithT(t)
	g.Expect(found.Message("Version 2", false, 500)).To(And(ContainSubstring("250 Kind3 (secret-name-3 [spec.items[3].colour]"), WithTransform(func(s string) int { return len(s) }, BeNumerically("<=", 500))))
	g.Expect(found.Message("Version 2", true, 500)).To(And(ContainSubstring("250 Kind3 (spec.items[*].colour)"), Not(ContainSubstring("secret-name"))))
}

func TestATokenForMoreFieldsThanAreNamedCoversNoFurtherOne(t *testing.T) {
	g := NewWithT(t)
	losing := func(fields int, token string) Findings {
		found := Findings{Consent: Consent{Target: "2", Token: token}}
		for i := range fields {
			found.Note(Loss{Harm: Overwritten}, objects.ID{Kind: "ConfigMap", Name: "settings"}, fmt.Sprint("data.key", i))
		}
		return found
	}
	token := losing(maxFields+5, "").Token()
	g.Expect(losing(maxFields+5, token).Blocks()).To(BeFalse())
	g.Expect(losing(maxFields+6, token).Blocks()).To(BeTrue())
}
