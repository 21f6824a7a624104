package provider

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/inventory"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/text"
)

func onWorkload(entries []inventory.Entry) []inventory.Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e inventory.Entry) bool { return e.Location != api.LocationWorkload })
}

// connectToLeftWorkload connects to the workload cluster if anything may be there.
// A lost record may hide pods, but all of them are in the one namespace.
func (p *pass) connectToLeftWorkload(ctx context.Context) error {
	if p.record == nil || p.adapter != nil {
		return nil
	}
	if p.record.Lost && p.workload && len(onWorkload(p.record.Entries)) == 0 {
		p.record.Entries = append(p.record.Entries, inventory.NewNamespace(api.LocationWorkload, p.tenant.WorkloadNamespace()).Entry)
	}
	if len(onWorkload(p.record.Entries)) == 0 {
		return nil
	}
	// A terminating tenant namespace takes no new request, and waits for the old ones.
	err := p.connectWorkload(ctx)
	if apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		p.notify(warningEvent, "WorkloadLeft", "Access to the workload cluster is gone, so the namespace "+p.tenant.WorkloadNamespace()+" stays there")
		return nil
	}
	return err
}

// clearWorkload removes the pods of a ControlPlane that we cannot enter.
func (p *pass) clearWorkload(ctx context.Context) error {
	if p.clusters.Workload == nil {
		return nil
	}
	if err := p.remove(ctx, onWorkload(p.record.Select(inventory.WaveWorkload)), nil); err != nil {
		return err
	}
	return p.remove(ctx, onWorkload(p.record.Select(inventory.WaveNamespace, inventory.WaveBase)), nil)
}

// keepTokensFresh renews the pods' tokens, whatever outcome the pass had: they need
// one for as long as they run, with or without a plan or a config. It returns that
// outcome, or its own failure if there was none.
func (p *pass) keepTokensFresh(ctx context.Context, outcome error) error {
	if p.record == nil || p.position(p.record.Stage) < 0 || !p.canRetreat() {
		return outcome
	}
	holders := slices.DeleteFunc(slices.Clone(p.record.Entries), func(e inventory.Entry) bool { return e.TokenFor == "" })
	var err error
	if len(holders) > 0 && (p.clusters.ControlPlane == nil || p.clusters.Workload == nil) {
		if hasCluster, _ := p.tenant.HasCluster(ctx); !hasCluster {
			return outcome
		}
		err = p.connect(ctx)
	}
	for i := 0; err == nil && i < len(holders); i++ {
		err = p.renewToken(ctx, holders[i])
	}
	if err == nil {
		return outcome
	}
	p.renewal = time.Now().Add(lastRetry)
	if !errors.Is(err, platform.ErrPending) && (outcome != nil || p.unmanaged()) {
		p.warn("TokenNotRenewed", "The pods' token for the ControlPlane cannot be renewed: "+text.Cause(err))
	}
	if outcome != nil {
		return outcome
	}
	return err
}

// renewToken fills a Secret that the inventory made empty, so that a new token is
// no change to the plan. It issues one when the last is half spent, or was for a
// ServiceAccount that has since been made again.
func (p *pass) renewToken(ctx context.Context, holder inventory.Entry) error {
	secret := &corev1.Secret{}
	err := p.clusters.Workload.Get(ctx, client.ObjectKey{Namespace: holder.Namespace, Name: holder.Name}, secret)
	if err != nil || !p.clusters.Owner.Marked(secret) {
		return client.IgnoreNotFound(err)
	}
	namespace, name, _ := strings.Cut(holder.TokenFor, "/")
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	err = p.clusters.ControlPlane.Get(ctx, client.ObjectKeyFromObject(account), account)
	if apierrors.IsNotFound(err) && name == "default" {
		err = p.clusters.ControlPlane.Create(ctx, account) // As a controller manager would, if the cluster has one.
	}
	if err != nil {
		return fmt.Errorf("the ServiceAccount %s: %w", holder.TokenFor, err)
	}

	dueKey, accountKey := string(p.group)+"/renew-after", string(p.group)+"/service-account-uid"
	authority := p.memory.controlPlane.config.CAData
	due, _ := time.Parse(time.RFC3339, secret.Annotations[dueKey])
	if time.Now().After(due) || secret.Annotations[accountKey] != string(account.UID) ||
		len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 || !slices.Equal(secret.Data[corev1.ServiceAccountRootCAKey], authority) {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(p.tokenLifetime.Seconds()))}}
		if err := p.clusters.ControlPlane.SubResource("token").Create(ctx, account, request); err != nil {
			return fmt.Errorf("requesting a token for %s: %w", holder.TokenFor, err)
		}
		// The server may grant less than was asked for.
		due = time.Now().Add(time.Until(request.Status.ExpirationTimestamp.Time) / 2)
		patch := client.MergeFrom(secret.DeepCopy())
		secret.Annotations[dueKey], secret.Annotations[accountKey] = due.UTC().Format(time.RFC3339), string(account.UID)
		secret.Data = map[string][]byte{
			corev1.ServiceAccountTokenKey:     []byte(request.Status.Token),
			corev1.ServiceAccountRootCAKey:    append([]byte{}, authority...), // Nil would delete the key.
			corev1.ServiceAccountNamespaceKey: []byte(namespace),
		}
		if err := p.clusters.Workload.Patch(ctx, secret, patch); err != nil {
			return fmt.Errorf("writing the token for %s: %s", holder.TokenFor, inventory.SecretRefusal(err))
		}
	}
	if p.renewal.IsZero() || due.Before(p.renewal) {
		p.renewal = due
	}
	return nil
}
