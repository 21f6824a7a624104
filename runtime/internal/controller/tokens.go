package controller

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status"
)

// tokenRetry is the longest delay before a failed renewal is retried.
const tokenRetry = 30 * time.Second

type podTokens struct {
	Session  access
	Owner    objects.Owner
	Lifetime time.Duration
	Notes    *status.Notes
}

// Renew renews each token in the inventory that is due, even if another renewal fails. It returns the first failure.
func (t podTokens) Renew(ctx context.Context, rec *record.Record) error {
	holders := slices.DeleteFunc(slices.Clone(rec.Inventory.Entries), func(e objects.Entry) bool { return e.TokenFor == "" })
	if len(holders) == 0 {
		return nil
	}
	err := t.renewAll(ctx, rec, holders)
	if err != nil {
		t.Notes.DueAt(time.Now().Add(tokenRetry))
	}
	return err
}

func (t podTokens) renewAll(ctx context.Context, rec *record.Record, holders []objects.Entry) error {
	if t.Session.Connected() == nil {
		if hasCluster, err := t.Session.HasCluster(ctx); !hasCluster {
			return err
		}
	}
	controlPlane, err := t.Session.ControlPlane(ctx)
	if err != nil {
		return err
	}
	workload, err := t.Session.Workload(ctx)
	if err != nil {
		return err
	}
	var first error
	for _, holder := range holders {
		// A ServiceAccount that is a hook may exist only while its Job runs.
		if err := t.renew(ctx, controlPlane, workload, holder); !apierrors.IsNotFound(err) || !slices.ContainsFunc(rec.Inventory.Entries, func(e objects.Entry) bool {
			return e.Hook && e.Kind == "ServiceAccount" && e.Namespace+"/"+e.Name == holder.TokenFor
		}) {
			first = cmp.Or(first, err)
		}
	}
	return first
}

// renew writes a token into a Secret that the plan leaves empty, so a new token does not change the plan. It requests a
// token when half of the old one's lifetime is over, or when the ServiceAccount was recreated.
func (t podTokens) renew(ctx context.Context, controlPlane, workload *platform.Cluster, holder objects.Entry) error {
	secret := &corev1.Secret{}
	err := workload.Client.Get(ctx, client.ObjectKey{Namespace: holder.Namespace, Name: holder.Name}, secret)
	if err != nil || !t.Owner.Owns(secret) {
		return client.IgnoreNotFound(err)
	}
	namespace, name, _ := strings.Cut(holder.TokenFor, "/")
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	err = controlPlane.Client.Get(ctx, client.ObjectKeyFromObject(account), account)
	if apierrors.IsNotFound(err) && name == "default" {
		err = controlPlane.Client.Create(ctx, account) // The cluster may have no controller manager to create it.
	}
	if err != nil {
		return fmt.Errorf("the ServiceAccount %s: %w", holder.TokenFor, err)
	}

	dueKey, accountKey := string(t.Owner.Group)+"/renew-after", string(t.Owner.Group)+"/service-account-uid"
	authority := controlPlane.Config.CAData
	due, _ := time.Parse(time.RFC3339, secret.Annotations[dueKey])
	if time.Now().After(due) || secret.Annotations[accountKey] != string(account.UID) ||
		len(secret.Data[corev1.ServiceAccountTokenKey]) == 0 || !slices.Equal(secret.Data[corev1.ServiceAccountRootCAKey], authority) {
		request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(t.Lifetime.Seconds()))}}
		if err := controlPlane.Client.SubResource("token").Create(ctx, account, request); err != nil {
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
		if err := workload.Client.Patch(ctx, secret, patch); err != nil {
			return fmt.Errorf("writing the token for %s: %s", holder.TokenFor, apierror.Redacted(err))
		}
	}
	t.Notes.DueAt(due)
	return nil
}
