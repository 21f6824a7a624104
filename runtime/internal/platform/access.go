package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/internal/objects/kube"
)

const (
	// AccessFinalizer is the provider's finalizer on a tenant's requests.
	AccessFinalizer = "clusters.openmcp.cloud/clusteraccess"

	localAccessAnnotation = "clusters.open-control-plane.io/local-access"
)

// ErrPending is wrapped by errors that only mean that the platform has not acted yet.
var ErrPending = errors.New("waiting for the platform")

// Platform is a connection to the platform cluster.
type Platform struct {
	// Client must not be cached, because access decisions depend on what it returns.
	Client client.Client
	// LocalAccess prefers a cluster's address for clients outside its network, such as a developer's machine.
	LocalAccess bool
	// WrapTransport is given to the clients of every other cluster.
	WrapTransport transport.WrapperFunc
}

// Credentials give access to one cluster. A connection can be reused while they stay equal.
type Credentials struct {
	// Secret holds the kubeconfig.
	Secret client.ObjectKey

	kubeconfig string
	server     string
	cluster    Reference
	grant      grant
}

// RESTConfig turns credentials into a config that leaves throttling to the server.
func (p Platform) RESTConfig(c Credentials) (*rest.Config, error) {
	cfg, err := clientcmd.RESTConfigFromKubeConfig([]byte(c.kubeconfig))
	if err != nil {
		// The parser's own message may quote the token.
		return nil, errors.New("the kubeconfig that the platform issued is not valid")
	}
	if c.server != "" {
		cfg.Host = c.server
	}
	cfg.QPS = -1
	cfg.WarningHandler = rest.NoWarnings{}
	cfg.Wrap(p.WrapTransport)
	return cfg, nil
}

// cluster requests a cluster, and returns the request once one is assigned.
func (p Platform) cluster(ctx context.Context, meta metav1.ObjectMeta, purpose string) (*ClusterRequest, error) {
	key, request := client.ObjectKey{Namespace: meta.Namespace, Name: meta.Name}, &ClusterRequest{}
	err := p.Client.Get(ctx, key, request)
	if apierrors.IsNotFound(err) {
		request = &ClusterRequest{ObjectMeta: meta, Spec: ClusterRequestSpec{Purpose: purpose}}
		err = p.Client.Create(ctx, request)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("ClusterRequest %s: %w", key, err)
	case !hasLabels(request, meta.Labels):
		return nil, fmt.Errorf("ClusterRequest %s: its labels say that it belongs to another controller", key)
	case request.DeletionTimestamp != nil:
		return nil, cmp.Or(p.dropFinalizer(ctx, request), fmt.Errorf("%w to remove the old ClusterRequest %s", ErrPending, key))
	case request.Status.Phase == Denied:
		return nil, fmt.Errorf("ClusterRequest %s: the platform denied it", key)
	case request.Status.Phase != Granted:
		return nil, fmt.Errorf("%w to grant ClusterRequest %s%s", ErrPending, key, request.Status.cause())
	}
	return request, nil
}

// access creates or updates an AccessRequest, and returns the credentials that it grants.
func (p Platform) access(ctx context.Context, want *AccessRequest) (Credentials, error) {
	key := client.ObjectKeyFromObject(want)
	replacing := fmt.Errorf("%w to remove the old AccessRequest %s", ErrPending, key)
	failed := func(err error) (Credentials, error) {
		return Credentials{}, fmt.Errorf("AccessRequest %s: %w", key, err)
	}

	request := &AccessRequest{}
	err := p.Client.Get(ctx, key, request)
	if apierrors.IsNotFound(err) {
		request = want.DeepCopy()
		err = p.Client.Create(ctx, request)
	}
	if err != nil {
		return failed(err)
	}
	if !hasLabels(request, want.Labels) {
		return failed(fmt.Errorf("its labels say that it belongs to another controller (%s=%s)", ManagedByLabel, request.Labels[ManagedByLabel]))
	}
	if request.DeletionTimestamp != nil {
		// The name is free for a new request only when this one is gone.
		if err := p.dropFinalizer(ctx, request); err != nil {
			return failed(err)
		}
		return Credentials{}, replacing
	}
	if err := p.align(ctx, request, want); err != nil {
		return failed(err)
	}

	status := request.Status
	switch {
	case status.ObservedGeneration == request.Generation && status.Phase == Denied:
		return failed(errors.New("the platform denied it"))
	case status.ObservedGeneration != request.Generation || status.Phase != Granted || status.SecretRef == nil:
		return Credentials{}, fmt.Errorf("%w to grant AccessRequest %s%s", ErrPending, key, status.cause())
	}

	secret := &corev1.Secret{}
	err = p.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: status.SecretRef.Name}, secret)
	if apierrors.IsNotFound(err) {
		// The platform may never recreate a deleted Secret, so the request is replaced.
		if err := p.Client.Delete(ctx, request, client.Preconditions{ResourceVersion: &request.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			return failed(err)
		}
		return Credentials{}, replacing
	}
	if err != nil {
		return failed(err)
	}
	return p.credentialsIn(secret, request), nil
}

// align updates the permissions and finalizers of an existing request.
func (p Platform) align(ctx context.Context, request, want *AccessRequest) error {
	before := request.DeepCopy()
	request.Spec.Token = want.Spec.Token.DeepCopy()
	for _, finalizer := range want.Finalizers {
		controllerutil.AddFinalizer(request, finalizer)
	}
	if equality.Semantic.DeepEqual(before, request) {
		return nil
	}
	return p.Client.Patch(ctx, request, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

func (p Platform) dropFinalizer(ctx context.Context, request client.Object) error {
	if !slices.Contains(request.GetFinalizers(), AccessFinalizer) {
		return nil
	}
	patch := client.MergeFromWithOptions(request.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	controllerutil.RemoveFinalizer(request, AccessFinalizer)
	return client.IgnoreNotFound(p.Client.Patch(ctx, request, patch))
}

// hasLabels reports whether obj has no label that contradicts want. Only ManagedByLabel must be present, because
// providers built on upstream's libraries need not set the others.
func hasLabels(obj client.Object, want map[string]string) bool {
	for key, value := range want {
		if have, ok := obj.GetLabels()[key]; have != value && (ok || key == ManagedByLabel) {
			return false
		}
	}
	return true
}

// PodEndpoint returns the address at which pods in another cluster reach the cluster that c gives access to. On a
// developer's machine, that differs from the address that the provider uses.
func (p Platform) PodEndpoint(ctx context.Context, c Credentials) (*url.URL, error) {
	local := c.server != ""
	c.server = ""
	cfg, err := p.RESTConfig(c)
	if err != nil {
		return nil, err
	}
	if local {
		obj := kube.Untyped(ClustersVersion.WithKind("Cluster"))
		var cluster struct {
			Status struct {
				Endpoints []struct {
					Name string `json:"name"`
					URL  string `json:"url"`
				} `json:"endpoints"`
			} `json:"status"`
		}
		err = p.Client.Get(ctx, client.ObjectKey{Namespace: c.cluster.Namespace, Name: c.cluster.Name}, obj)
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &cluster)
		}
		if err != nil {
			return nil, fmt.Errorf("reading the ControlPlane's internal address: %w", err)
		}
		for _, endpoint := range cluster.Status.Endpoints {
			if endpoint.Name == "apiserver-internal" {
				cfg.Host = endpoint.URL
			}
		}
	}
	server, _, err := rest.DefaultServerUrlFor(cfg)
	return server, err
}

// webhookSuffix ends the name of the Secret that holds a provider's webhook serving key.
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
			// The platform creates the Secret before it sets secretRef.
			return request.Spec.ClusterRef != nil && !secret.CreationTimestamp.Before(&request.CreationTimestamp)
		}
		return request.Status.SecretRef.Name == secret.Name
	}), nil
}

// Granted returns the credentials that an existing AccessRequest has been given. It writes nothing.
func (p Platform) Granted(ctx context.Context, key client.ObjectKey) (Credentials, error) {
	request, secret := &AccessRequest{}, &corev1.Secret{}
	if err := p.Client.Get(ctx, key, request); err != nil {
		return Credentials{}, err
	} else if request.Status.SecretRef == nil {
		return Credentials{}, fmt.Errorf("%w to grant AccessRequest %s%s", ErrPending, key, request.Status.cause())
	}
	err := p.Client.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: request.Status.SecretRef.Name}, secret)
	return p.credentialsIn(secret, request), err
}

func (p Platform) credentialsIn(secret *corev1.Secret, request *AccessRequest) Credentials {
	credentials := Credentials{Secret: client.ObjectKeyFromObject(secret), kubeconfig: string(secret.Data["kubeconfig"])}
	credentials.grant = grant{key: client.ObjectKeyFromObject(request), uid: request.UID, created: request.CreationTimestamp.Unix()}
	if request.Spec.ClusterRef != nil {
		credentials.cluster = *request.Spec.ClusterRef
	}
	if p.LocalAccess {
		credentials.server = request.Annotations[localAccessAnnotation]
	}
	return credentials
}
