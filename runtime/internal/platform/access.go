package platform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/transport"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const (
	// AccessFinalizer is the provider's finalizer on a tenant's requests.
	AccessFinalizer = "clusters.openmcp.cloud/clusteraccess"

	localAccessAnnotation = "clusters.open-control-plane.io/local-access"
)

// ErrPending is wrapped by errors that only mean that the platform has yet to act.
var ErrPending = errors.New("waiting for the platform")

// Platform is a connection to the platform cluster.
type Platform struct {
	// Client must read live: access is decided on what it returns.
	Client client.Client
	// LocalAccess prefers the address that a cluster has outside its own network.
	LocalAccess bool
	// WrapTransport is given to the clients of every other cluster.
	WrapTransport transport.WrapperFunc
}

// Credentials reach one cluster. Two equal values give the same connection.
type Credentials struct {
	// Secret holds the kubeconfig.
	Secret client.ObjectKey

	kubeconfig string
	server     string
	cluster    Reference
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

func (p Platform) transport(c Credentials) (http.RoundTripper, *rest.Config, error) {
	cfg, err := p.RESTConfig(c)
	if err != nil {
		return nil, nil, err
	}
	rt, err := rest.TransportFor(cfg)
	return rt, cfg, err
}

// cluster requests a cluster, and returns nil once one is assigned.
func (p Platform) cluster(ctx context.Context, meta metav1.ObjectMeta, purpose string) error {
	key, request := client.ObjectKey{Namespace: meta.Namespace, Name: meta.Name}, &ClusterRequest{}
	err := p.Client.Get(ctx, key, request)
	if apierrors.IsNotFound(err) {
		request = &ClusterRequest{ObjectMeta: meta, Spec: ClusterRequestSpec{Purpose: purpose}}
		err = p.Client.Create(ctx, request)
	}
	switch {
	case err != nil:
		return fmt.Errorf("ClusterRequest %s: %w", key, err)
	case !hasLabels(request, meta.Labels):
		return fmt.Errorf("ClusterRequest %s: its labels say that it belongs to another controller", key)
	case request.DeletionTimestamp != nil:
		return cmp.Or(p.dropFinalizer(ctx, request), fmt.Errorf("%w to remove the old ClusterRequest %s", ErrPending, key))
	case request.Status.Phase == Denied:
		return fmt.Errorf("ClusterRequest %s: the platform denied it", key)
	case request.Status.Phase != Granted:
		return fmt.Errorf("%w to grant ClusterRequest %s%s", ErrPending, key, request.Status.cause())
	}
	return nil
}

// access brings an AccessRequest to the wanted state and returns what it grants.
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
		// Nothing obliges the platform to write a lost Secret again.
		if err := p.Client.Delete(ctx, request, client.Preconditions{ResourceVersion: &request.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			return failed(err)
		}
		return Credentials{}, replacing
	}
	if err != nil {
		return failed(err)
	}
	credentials := Credentials{Secret: client.ObjectKeyFromObject(secret), kubeconfig: string(secret.Data["kubeconfig"])}
	if request.Spec.ClusterRef != nil {
		credentials.cluster = *request.Spec.ClusterRef
	}
	if p.LocalAccess {
		credentials.server = request.Annotations[localAccessAnnotation]
	}
	return credentials, nil
}

// align gives an existing request the wanted rights and finalizers.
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

// hasLabels lets labels be missing, the controller's aside: upstream leaves it to each
// provider whether its requests name their service object.
func hasLabels(obj client.Object, want map[string]string) bool {
	for key, value := range want {
		if have, ok := obj.GetLabels()[key]; have != value && (ok || key == ManagedByLabel) {
			return false
		}
	}
	return true
}
