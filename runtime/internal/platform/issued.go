package platform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// webhookSuffix ends the name of the Secret with the key that a provider serves its webhooks with.
const webhookSuffix = "-webhook-tls"

// Issued reports whether secret holds, or may hold, credentials that the platform
// has issued to any provider.
func (p Platform) Issued(ctx context.Context, secret *corev1.Secret) (bool, error) {
	if secret.Type == corev1.SecretTypeServiceAccountToken || strings.HasSuffix(secret.Name, webhookSuffix) {
		return true, nil
	}
	if secret.Data["kubeconfig"] == nil {
		return false, nil
	}
	requests := &AccessRequestList{}
	if err := p.Client.List(ctx, requests, client.InNamespace(secret.Namespace)); err != nil {
		return false, fmt.Errorf("listing the AccessRequests: %w", err)
	}
	return slices.ContainsFunc(requests.Items, func(request AccessRequest) bool {
		if request.Status.SecretRef == nil {
			// The platform writes a Secret before it names it.
			return request.Spec.ClusterRef != nil && !secret.CreationTimestamp.Before(&request.CreationTimestamp)
		}
		return request.Status.SecretRef.Name == secret.Name
	}), nil
}
