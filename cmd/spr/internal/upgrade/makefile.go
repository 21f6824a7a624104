package upgrade

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/edit"
)

const makefileName = "Makefile"

// upgradeMakefile merges statement by statement. In a line-based merge, the author's additions would conflict with any
// adjacent change in the template.
func (p *Plan) upgradeMakefile(ctx context.Context, ours, base edit.File, next []byte) error {
	m := makefileMerge{ours: parseMakefile(ours.Text), base: parseMakefile(base.Text), next: parseMakefile(next)}
	// The new base lacks these too, so that the template's rules are added once the author frees the names.
	for _, target := range m.yieldTargets() {
		p.note(Kept, ours.Path, "your target `"+target+"` stays, and the template's is left out; for both, rename yours and upgrade again")
	}
	merged, err := m.run(ctx)
	if err != nil {
		return fmt.Errorf("merging %s: %w", ours.Path, err)
	}
	for _, key := range m.missed {
		p.note(Kept, ours.Path, "you removed `"+key+"`, and it stays removed; "+base.Path+" shows the template's change to it")
	}
	if m.conflicts {
		p.note(Conflict, ours.Path, "")
	} else if !ours.Is(merged) {
		p.note(Merged, ours.Path, "")
	}
	p.Changes.Write(ours, merged)
	p.Changes.Write(base, formatMakefile(m.next))
	return nil
}

type makefileMerge struct {
	ours, base, next []statement

	conflicts bool
	// missed are the keys of the statements that the author has removed and the template changed.
	missed []string
}

// yieldTargets removes from next each new rule whose target the author already has, and returns those targets.
func (m *makefileMerge) yieldTargets() (taken []string) {
	m.next = slices.DeleteFunc(m.next, func(s statement) bool {
		for _, target := range s.targets {
			defines := func(o statement) bool { return slices.Contains(o.targets, target) }
			if !strings.HasPrefix(target, ".") && !slices.ContainsFunc(m.base, defines) && slices.ContainsFunc(m.ours, defines) && indexOfSame(m.ours, s) < 0 {
				taken = append(taken, target)
				return true
			}
		}
		return false
	})
	for i, s := range m.next {
		if s.isPhony() {
			m.next[i].head = withoutWords(s.head, taken)
		}
	}
	return taken
}

// run merges in the author's order. A new statement from the template is placed after the statement that precedes it there.
func (m *makefileMerge) run(ctx context.Context) ([]byte, error) {
	inOurs, inNext := counterparts(m.base, m.ours), counterparts(m.base, m.next)
	merged := slices.Clone(m.ours)
	for i, was := range m.base {
		now := statement{}
		if inNext[i] >= 0 {
			now = m.next[inNext[i]]
		}
		if at := inOurs[i]; at >= 0 {
			var err error
			merged[at], err = m.mergeStatement(ctx, m.ours[at], was, now)
			if err != nil {
				return nil, err
			}
		} else if inNext[i] >= 0 && now.body() != was.body() {
			m.missed = append(m.missed, strings.TrimRight(was.key(), ":="))
		}
	}

	// gained has the new statements to insert before each of ours.
	gained, place := make([][]statement, len(m.ours)), 0
	for j, now := range m.next {
		if i := slices.Index(inNext, j); i >= 0 {
			if inOurs[i] >= 0 {
				place = inOurs[i] + 1
			}
		} else if at := indexOfSame(m.ours, now); at >= 0 {
			place = at + 1
		} else if at := m.indexOfRival(now); at >= 0 {
			// The author and the template use the same variable for different things, which is a conflict.
			var err error
			merged[at], err = m.mergeStatement(ctx, m.ours[at], statement{}, now)
			if err != nil {
				return nil, err
			}
		} else {
			gained[place] = append(gained[place], now)
		}
	}
	var all []statement
	for i, s := range merged {
		all = append(append(all, gained[i]...), s)
	}
	return formatMakefile(all), nil
}

func indexOfSame(statements []statement, s statement) int {
	return slices.IndexFunc(statements, func(o statement) bool { return o.body() == s.body() })
}

// indexOfRival finds the author's statement that sets the same variable as the template's new statement s.
func (m *makefileMerge) indexOfRival(s statement) int {
	sets := func(o statement) bool {
		return slices.ContainsFunc(o.variables, func(name string) bool { return slices.Contains(s.variables, name) })
	}
	if slices.ContainsFunc(m.base, sets) {
		return -1
	}
	return slices.IndexFunc(m.ours, sets)
}

// mergeStatement takes each part from the side that changed it, and leaves the rest to git.
func (m *makefileMerge) mergeStatement(ctx context.Context, ours, base, next statement) (statement, error) {
	lead, _ := choose(ours.lead, base.lead, next.lead) // Comments are not worth a conflict.
	head, headOK := choose(ours.head, base.head, next.head)
	comment, commentOK := choose(ours.comment, base.comment, next.comment)
	rest, restOK := choose(ours.rest, base.rest, next.rest)
	if !headOK && base.isPhony() && next.isPhony() {
		head, headOK = mergeWords(ours.head, base.head, next.head), true
	}
	if headOK && commentOK && restOK && (next.head != "" || head+comment+rest == "") {
		return statement{lead: lead, head: head, comment: comment, rest: rest}, nil
	}
	body, conflicts, err := merge(ctx, []byte(ours.body()), []byte(base.body()), []byte(next.body()))
	m.conflicts = m.conflicts || conflicts
	return statement{lead: lead, rest: string(body)}, err
}

// choose returns ours, and false, if the two sides have made different changes.
func choose(ours, base, next string) (string, bool) {
	if ours == base {
		return next, true
	}
	return ours, next == base || next == ours
}

// mergeWords adds to ours the words that next has added, and removes the words that next has removed.
func mergeWords(ours, base, next string) string {
	ours = withoutWords(ours, strings.Fields(withoutWords(base, strings.Fields(next))))
	for _, word := range strings.Fields(withoutWords(next, strings.Fields(base+" "+ours))) {
		ours += " " + word
	}
	return ours
}

var spacedWord = regexp.MustCompile(`[ \t]*\S+`)

func withoutWords(text string, words []string) string {
	return spacedWord.ReplaceAllStringFunc(text, func(word string) string {
		if slices.Contains(words, strings.TrimSpace(word)) {
			return ""
		}
		return word
	})
}
