package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// comparison is what both tools did with one chart.
type comparison struct {
	chart     string
	helm, spr outcome
	took      time.Duration
}

// violations returns each way in which spr broke the rule: wherever Helm succeeds, spr succeeds or blocks for a real
// loss. Whatever Helm does, spr must also keep Secret values and leave nothing behind.
func (c comparison) violations() []string {
	var found []string
	failed := func(step string, helm, spr error) {
		if helm == nil && spr != nil && !errors.Is(spr, errNotRun) {
			found = append(found, fmt.Sprintf("the %s failed: %v", step, spr))
		}
	}
	listed := func(what string, names []string) {
		if len(names) > 0 {
			found = append(found, what+": "+strings.Join(names, ", "))
		}
	}
	failed("install", c.helm.install, c.spr.install)
	if !c.blockedForRealLoss() {
		failed("upgrade", c.helm.upgrade, c.spr.upgrade)
	}
	// The story creates no user resource, so nothing may block the deletion.
	failed("deletion", c.helm.remove, c.spr.remove)

	if c.helm.upgrade == nil && c.spr.upgrade == nil && c.spr.markedWorkloads != c.helm.markedWorkloads {
		found = append(found, fmt.Sprintf("the new values reached %d workloads, and %d under Helm", c.spr.markedWorkloads, c.helm.markedWorkloads))
	}
	listed("the upgrade changed Secret values", c.spr.changedSecrets)
	listed("the upgrade dropped Secret values", slices.DeleteFunc(slices.Clone(c.spr.droppedSecrets), func(key string) bool {
		return slices.Contains(c.helm.droppedSecrets, key) // The chart renders it only for an install.
	}))
	listed("the deletion left", c.spr.leftovers)
	return found
}

// blockedForRealLoss reports whether spr blocked an upgrade that, under Helm, did delete a claim or a CRD.
func (c comparison) blockedForRealLoss() bool {
	return isBlocked(c.spr.upgrade) && len(c.helm.lostData) > 0
}

func isBlocked(err error) bool {
	var notReady notReadyError
	return errors.As(err, &notReady) && slices.Contains(lossReasons, notReady.reason)
}
