package landscape

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
)

const (
	clusterFinalizer = "clusters.openmcp.cloud/request"
	accessFinalizer  = "clusters.openmcp.cloud/finalizer"
	// grantLabel is on the objects that were created in a cluster for one AccessRequest.
	grantLabel   = "landscape.spr.example.com/access-request"
	tokenSeconds = int64(30 * 24 * 60 * 60)
)

func (l *Landscape) assignCluster(ctx context.Context, obj client.Object) error {
	request := obj.(*platform.ClusterRequest)
	if err := setFinalizers(ctx, l.Platform.Client, request, clusterFinalizer); err != nil || request.DeletionTimestamp != nil {
		return err
	}
	patch := client.MergeFrom(request.DeepCopy())
	request.Status = platform.RequestStatus{ObservedGeneration: request.Generation, Phase: platform.Granted}
	if request.Spec.Purpose == workloadRole && l.Workload.Client == nil {
		request.Status = pending(request, "the landscape was started with no workload cluster")
	}
	return l.Platform.Client.Status().Patch(ctx, request, patch)
}

func (l *Landscape) answerAccessRequest(ctx context.Context, obj client.Object) error {
	request := obj.(*platform.AccessRequest)
	switch {
	case request.DeletionTimestamp != nil:
		if err := l.requireCluster(ctx, request); err != nil {
			return err
		}
		if err := l.revoke(ctx, request); err != nil {
			return err
		}
		return setFinalizers(ctx, l.Platform.Client, request, accessFinalizer)
	case request.Spec.Token == nil || request.Spec.RequestRef == nil:
		return nil
	case request.Status.Phase == platform.Granted && request.Status.ObservedGeneration == request.Generation:
		return l.renewIfAsked(ctx, request)
	case request.Spec.ClusterRef == nil:
		return l.bindToCluster(ctx, request)
	}
	if err := l.grant(ctx, request); err != nil {
		return err
	}
	return l.answer(ctx, request, platform.RequestStatus{Phase: platform.Granted, SecretRef: &platform.Reference{Name: secretName(request)}})
}

// renewIfAsked rewrites the kubeconfig of a granted request that has the reconcile annotation, as Gardener's cluster
// provider does. The annotation is removed first, so no change of the request announces the new kubeconfig.
func (l *Landscape) renewIfAsked(ctx context.Context, request *platform.AccessRequest) error {
	if kube.Operation(request) != api.OperationReconcile {
		return nil
	}
	if err := kube.PatchMetadata(ctx, l.Platform.Client, request, func() { kube.ClearReconcileRequest(request) }); err != nil {
		return err
	}
	return l.grant(ctx, request)
}

// pending is the platform's answer to a request that it cannot grant. It never denies one.
func pending(request client.Object, why string) platform.RequestStatus {
	return platform.RequestStatus{ObservedGeneration: request.GetGeneration(), Phase: platform.Pending, Conditions: &[]platform.Condition{{
		Type: "Granted", Status: metav1.ConditionFalse, Reason: "Stalled", Message: why, LastTransitionTime: request.GetCreationTimestamp().UTC().Format(time.RFC3339),
	}}}
}

// requireCluster fails for a request whose ControlPlane has lost its cluster. The
// platform cannot finalize such a request, which then holds its namespace for good.
func (l *Landscape) requireCluster(ctx context.Context, request *platform.AccessRequest) error {
	if request.Spec.ClusterRef == nil || request.Spec.ClusterRef.Name != controlPlaneRole || !slices.Contains(request.Finalizers, accessFinalizer) {
		return nil
	}
	cluster, err := l.clusterRequestOf(ctx, request)
	if err == nil && cluster.DeletionTimestamp != nil {
		return errLater
	}
	return err
}

func (l *Landscape) clusterRequestOf(ctx context.Context, request *platform.AccessRequest) (*platform.ClusterRequest, error) {
	cluster := &platform.ClusterRequest{}
	return cluster, l.Platform.Client.Get(ctx, client.ObjectKey{Namespace: request.Spec.RequestRef.Namespace, Name: request.Spec.RequestRef.Name}, cluster)
}

// bindToCluster changes the spec, as the platform does: a request is granted at
// generation 2. With no cluster to bind to, it stays pending.
func (l *Landscape) bindToCluster(ctx context.Context, request *platform.AccessRequest) error {
	cluster, err := l.clusterRequestOf(ctx, request)
	if err != nil || cluster.Status.Phase != platform.Granted || cluster.DeletionTimestamp != nil {
		return errors.Join(errLater, l.answer(ctx, request, platform.RequestStatus{Phase: platform.Pending}))
	}
	if why, stalled := cluster.Annotations[StalledAnnotation]; stalled {
		return errors.Join(errLater, l.answer(ctx, request, pending(request, why)))
	}
	patch := client.MergeFromWithOptions(request.DeepCopy(), client.MergeFromWithOptimisticLock{})
	request.Spec.ClusterRef = &platform.Reference{Namespace: PodNamespace, Name: cluster.Spec.Purpose}
	metav1.SetMetaDataLabel(&request.ObjectMeta, "clusters.openmcp.cloud/provider", "landscape")
	if l.Workload.Given && cluster.Spec.Purpose == controlPlaneRole {
		metav1.SetMetaDataAnnotation(&request.ObjectMeta, localAccessAnnotation, l.ControlPlane.Config.Host)
	}
	controllerutil.AddFinalizer(request, accessFinalizer)
	return l.Platform.Client.Patch(ctx, request, patch)
}

func (l *Landscape) answer(ctx context.Context, request *platform.AccessRequest, status platform.RequestStatus) error {
	patch := client.MergeFromWithOptions(request.DeepCopy(), client.MergeFromWithOptimisticLock{})
	request.Status, request.Status.ObservedGeneration = status, request.Generation
	return l.Platform.Client.Status().Patch(ctx, request, patch)
}

// RotateToken replaces the kubeconfig of a granted AccessRequest without changing
// the request, and takes all rights from the token in the old one.
func (l *Landscape) RotateToken(ctx context.Context, accessRequest types.NamespacedName) error {
	request := &platform.AccessRequest{}
	if err := l.Platform.Client.Get(ctx, accessRequest, request); err != nil {
		return err
	}
	if request.Status.Phase != platform.Granted {
		return fmt.Errorf("the AccessRequest %s is not granted", accessRequest)
	}
	return l.grant(ctx, request)
}

// secretName returns a name that a provider cannot guess, so that the provider has to read secretRef.
func secretName(request *platform.AccessRequest) string { return "access-" + string(request.UID) }

func (l *Landscape) clusterOf(request *platform.AccessRequest) Cluster {
	if request.Spec.ClusterRef != nil && request.Spec.ClusterRef.Name == onboardingRole {
		return l.Onboarding
	}
	if request.Spec.ClusterRef != nil && request.Spec.ClusterRef.Name == workloadRole {
		return l.Workload
	}
	if own, has := l.separate.Load(request.Namespace); has {
		return own.(Cluster)
	}
	return l.ControlPlane
}

// grant gives the requested rights to a new ServiceAccount, and to no earlier
// one, and writes a kubeconfig with its token.
func (l *Landscape) grant(ctx context.Context, request *platform.AccessRequest) error {
	cluster, labels := l.clusterOf(request), map[string]string{grantLabel: string(request.UID)}
	if cluster.Given {
		l.outstanding.Store(request.UID, cluster)
	}
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceSystem, Name: "access-" + strings.ToLower(rand.Text()), Labels: labels}}
	if err := cluster.Client.Create(ctx, account); err != nil {
		return err
	}
	refs := request.Spec.Token.RoleRefs
	if permissions := request.Spec.Token.Permissions; len(permissions) > 0 {
		role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: secretName(request), Labels: labels}}
		if _, err := controllerutil.CreateOrUpdate(ctx, cluster.Client, role, func() error {
			role.Rules = nil
			for _, permission := range permissions {
				role.Rules = append(role.Rules, permission.Rules...)
			}
			return nil
		}); err != nil {
			return err
		}
		refs = append(slices.Clone(refs), platform.RoleRef{Kind: "ClusterRole", Name: role.Name})
	}
	for _, ref := range refs {
		binding := &rbacv1.ClusterRoleBinding{ObjectMeta: metav1.ObjectMeta{Name: secretName(request) + "-" + platform.Hash(ref.Name), Labels: labels}}
		if _, err := controllerutil.CreateOrUpdate(ctx, cluster.Client, binding, func() error {
			binding.RoleRef = rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: ref.Kind, Name: ref.Name}
			binding.Subjects = []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: account.Namespace, Name: account.Name}}
			return nil
		}); err != nil {
			return err
		}
	}

	token := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(tokenSeconds)}}
	if err := cluster.Client.SubResource("token").Create(ctx, account, token); err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Write(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"cluster": cluster.server},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"provider": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"cluster": {Cluster: "cluster", AuthInfo: "provider"}},
		CurrentContext: "cluster",
	})
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: secretName(request)}}
	_, err = controllerutil.CreateOrUpdate(ctx, l.Platform.Client, secret, func() error {
		secret.Data = map[string][]byte{"kubeconfig": kubeconfig}
		return nil
	})
	return err
}

func (l *Landscape) revoke(ctx context.Context, request *platform.AccessRequest) error {
	if err := l.clusterOf(request).revoke(ctx, request.UID); err != nil {
		return err
	}
	l.outstanding.Delete(request.UID)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: request.Namespace, Name: secretName(request)}}
	return client.IgnoreNotFound(l.Platform.Client.Delete(ctx, secret))
}

func (c Cluster) revoke(ctx context.Context, request types.UID) error {
	ours := client.MatchingLabels{grantLabel: string(request)}
	return errors.Join(
		c.Client.DeleteAllOf(ctx, &rbacv1.ClusterRoleBinding{}, ours),
		c.Client.DeleteAllOf(ctx, &rbacv1.ClusterRole{}, ours),
		c.Client.DeleteAllOf(ctx, &corev1.ServiceAccount{}, ours, client.InNamespace(metav1.NamespaceSystem)),
	)
}
