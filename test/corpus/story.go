package main

import (
	"context"
	"errors"
	"slices"
	"time"
)

// tool is Helm or spr. A step returns when it has finished, and its error is a result of the comparison.
type tool interface {
	install(context.Context, release) error
	upgrade(context.Context, release) error
	remove(context.Context, release) error
	// abandon makes the tool stop managing the release, whatever state that is in.
	abandon(context.Context, release) error
}

// errNotRun is the result of the steps after a failed install.
var errNotRun = errors.New("not run")

// outcome is what one tool did with one chart.
type outcome struct {
	install, upgrade, remove error
	// changedSecrets and droppedSecrets are the Secret values that the upgrade did not keep.
	changedSecrets, droppedSecrets []string
	// markedWorkloads is how many workloads the change of values has reached.
	markedWorkloads int
	// lostData are the claims and CRDs that the upgrade deleted.
	lostData []string
	// leftovers are the objects that the deletion left, other than claims and kept objects.
	leftovers []string
}

// runStory installs, upgrades and removes the release, and then deletes what is left of it. An error means that the
// cluster could not be read or cleaned.
func (c *cluster) runStory(ctx context.Context, t tool, r release, timeout time.Duration) (outcome, error) {
	tracker, err := c.track(ctx, r)
	if err != nil {
		return outcome{}, err
	}
	o := outcome{install: t.install(ctx, r), upgrade: errNotRun, remove: errNotRun}
	if o.install == nil {
		if err := c.observeUpgrade(ctx, t, tracker, &o); err != nil {
			return o, err
		}
		o.remove = t.remove(ctx, r)
	}
	if err := t.abandon(ctx, r); err != nil {
		return o, err
	}
	left, err := tracker.objects(ctx)
	if err != nil {
		return o, err
	}
	for _, obj := range left {
		if o.remove == nil && !obj.mayStay() {
			o.leftovers = append(o.leftovers, obj.String())
		}
	}
	slices.Sort(o.leftovers)
	return o, tracker.sweep(ctx, left, timeout)
}

func (c *cluster) observeUpgrade(ctx context.Context, t tool, tracker releaseTracker, o *outcome) error {
	r := tracker.release
	secretsBefore, secretsErr := c.secretValues(ctx, r.namespace)
	holdersBefore, holdersErr := tracker.dataHolders(ctx)
	if err := errors.Join(secretsErr, holdersErr); err != nil {
		return err
	}
	o.upgrade = t.upgrade(ctx, r)

	secrets, secretsErr := c.secretValues(ctx, r.namespace)
	o.changedSecrets, o.droppedSecrets = secretsBefore.compare(secrets)
	holders, holdersErr := tracker.dataHolders(ctx)
	for _, before := range holdersBefore {
		if !slices.ContainsFunc(holders, func(now object) bool { return now.UID == before.UID }) {
			o.lostData = append(o.lostData, before.String())
		}
	}
	var err error
	o.markedWorkloads, err = c.markedWorkloads(ctx, r.namespace)
	return errors.Join(secretsErr, holdersErr, err)
}
