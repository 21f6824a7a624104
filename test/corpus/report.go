package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
)

// maxHelmMessage shortens Helm's errors, which can be a page of advice.
const maxHelmMessage = 200

// report prints the table, the totals and the messages. It returns an error if a chart breaks the rule.
func report(out io.Writer, rows []comparison) error {
	slices.SortFunc(rows, func(a, b comparison) int { return cmp.Compare(a.chart, b.chart) })
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "CHART\tHELM INSTALL\tUPGRADE\tDELETE\tSPR INSTALL\tUPGRADE\tDELETE\tSECONDS\tRULE")
	var helm, spr totals
	var notes, violations []string
	broken := 0
	for _, row := range rows {
		helm.add(row.helm)
		spr.add(row.spr)
		verdict := "ok"
		if found := row.violations(); len(found) > 0 {
			verdict, broken = "BROKEN", broken+1
			for _, violation := range found {
				violations = append(violations, row.chart+": "+violation)
			}
		}
		notes = append(notes, row.notes()...)
		fmt.Fprintf(table, "%s\t%s\t%s\t%.0f\t%s\n", row.chart, row.helm.cells(), row.spr.cells(), row.took.Seconds(), verdict)
	}
	fmt.Fprintf(table, "\nTOTAL OF %d\tINSTALLED\tUPGRADED\tDELETED\tCHANGED SECRETS\tLEFT OBJECTS\n", len(rows))
	fmt.Fprintf(table, "Helm\t%s\nspr\t%s\n", helm.cells(), spr.cells())
	if err := table.Flush(); err != nil {
		return err
	}
	printList(out, "Failures that do not break the rule", notes)
	printList(out, "Where spr breaks the rule", violations)
	if broken > 0 {
		return fmt.Errorf("spr breaks the rule for %d of %d charts", broken, len(rows))
	}
	return nil
}

func printList(out io.Writer, heading string, lines []string) {
	if len(lines) > 0 {
		fmt.Fprintf(out, "\n%s:\n  %s\n", heading, strings.Join(lines, "\n  "))
	}
}

// notes returns the message of each step that failed under Helm, with spr's, and of a block for a real loss.
func (c comparison) notes() []string {
	var notes []string
	note := func(step string, helm, spr error) {
		if helm == nil {
			return
		}
		if !errors.Is(helm, errNotRun) {
			notes = append(notes, fmt.Sprintf("%s: Helm's %s: %.*s", c.chart, step, maxHelmMessage, oneLine(helm)))
		}
		if spr != nil && !errors.Is(spr, errNotRun) {
			notes = append(notes, fmt.Sprintf("%s: spr's %s: %s", c.chart, step, oneLine(spr)))
		}
	}
	note("install", c.helm.install, c.spr.install)
	note("upgrade", c.helm.upgrade, c.spr.upgrade)
	note("deletion", c.helm.remove, c.spr.remove)
	if c.blockedForRealLoss() {
		notes = append(notes, fmt.Sprintf("%s: Helm's upgrade deleted %s, and spr's is blocked: %v", c.chart, strings.Join(c.helm.lostData, ", "), c.spr.upgrade))
	}
	return notes
}

func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }

func (o outcome) cells() string {
	return strings.Join([]string{cell(o.install, 0, ""), cell(o.upgrade, len(o.changedSecrets), "changed"), cell(o.remove, len(o.leftovers), "left")}, "\t")
}

func cell(err error, count int, counted string) string {
	switch {
	case errors.Is(err, errNotRun):
		return "-"
	case isBlocked(err):
		return "blocked"
	case err != nil:
		return "failed"
	case count > 0:
		return fmt.Sprintf("%d %s", count, counted)
	}
	return "ok"
}

// totals counts charts.
type totals struct{ installed, upgraded, deleted, changedSecrets, leftObjects int }

func (t *totals) add(o outcome) {
	count := func(total *int, applies bool) {
		if applies {
			*total++
		}
	}
	count(&t.installed, o.install == nil)
	count(&t.upgraded, o.upgrade == nil)
	count(&t.deleted, o.remove == nil)
	count(&t.changedSecrets, len(o.changedSecrets) > 0)
	count(&t.leftObjects, len(o.leftovers) > 0)
}

func (t totals) cells() string {
	return fmt.Sprintf("%d\t%d\t%d\t%d\t%d", t.installed, t.upgraded, t.deleted, t.changedSecrets, t.leftObjects)
}
