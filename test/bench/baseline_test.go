package bench

import (
	"context"
	"errors"
	"os"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/config"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/compat/openmcp"
	"github.com/spr/spr/runtime/manifest"
)

const baselinePoll, baselineFinalizer = 10 * time.Second, "example.com/baseline"

var (
	clusterRequestKind = schema.GroupVersionKind{Group: "clusters.openmcp.cloud", Version: "v1alpha1", Kind: "ClusterRequest"}
	accessRequestKind  = clusterRequestKind.GroupVersion().WithKind("AccessRequest")

	errWait = errors.New("look again at the next poll")
)

// baseline is a model of the upstream template, and none of its code: one worker, a client built
// on every reconcile, whole objects listed, and polls for access, blockers and teardown. It is ready as
// soon as it has applied, and has no record, Events, holds or fence.
type baseline struct{ *world }

func (w *world) startBaseline() {
	mgr, err := ctrl.NewManager(w.Onboarding.Config, ctrl.Options{
		Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	must(w.B, err)
	must(w.B, ctrl.NewControllerManagedBy(mgr).For(service("", ""), builder.WithPredicates(predicate.GenerationChangedPredicate{})).Complete(baseline{w}))
	stopped := make(chan error)
	go func() { stopped <- mgr.Start(w.ctx) }()
	w.Cleanup(func() { must(w.B, <-stopped) })
}

func (r baseline) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	obj := service("", "")
	if err := r.Onboarding.Client.Get(ctx, req.NamespacedName, obj); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	step := r.install
	if obj.GetDeletionTimestamp() != nil {
		step = r.uninstall
	}
	if err := step(ctx, obj); errors.Is(err, errWait) {
		return ctrl.Result{RequeueAfter: baselinePoll}, nil
	} else if err != nil {
		r.Log("the baseline will retry:", err)
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: time.Minute}, nil
}

func accessRequest(name string) *unstructured.Unstructured {
	namespace, _ := openmcp.StableMCPNamespace(name, "default")
	return object(accessRequestKind, namespace, "bench--"+name+"--mcp", "spec", map[string]any{
		"requestRef": map[string]any{"namespace": namespace, "name": name},
		"token":      map[string]any{"roleRefs": []any{map[string]any{"kind": "ClusterRole", "name": "cluster-admin"}}},
	})
}

// kubeconfig returns the Secret of a tenant's granted request, which it makes if need be.
func (w *world) kubeconfig(ctx context.Context, name string) (*corev1.Secret, error) {
	request, secret := accessRequest(name), &corev1.Secret{}
	err := w.Platform.Client.Get(ctx, client.ObjectKeyFromObject(request), request)
	if apierrors.IsNotFound(err) {
		err = w.Platform.Client.Create(ctx, request)
	}
	secretName, granted, _ := unstructured.NestedString(request.Object, "status", "secretRef", "name")
	if err != nil {
		return nil, err
	} else if !granted {
		return nil, errWait
	}
	return secret, w.Platform.Client.Get(ctx, client.ObjectKey{Namespace: request.GetNamespace(), Name: secretName}, secret)
}

// connect also returns the service's objects.
func (r baseline) connect(ctx context.Context, obj *unstructured.Unstructured) (client.Client, []client.Object, error) {
	secret, err := r.kubeconfig(ctx, obj.GetName())
	if err != nil {
		return nil, nil, err
	}
	cfg, err := clientcmd.RESTConfigFromKubeConfig(secret.Data["kubeconfig"])
	if err != nil {
		return nil, nil, err
	}
	cfg.QPS = -1
	c, err := client.New(cfg, client.Options{})
	if err != nil {
		return nil, nil, err
	}
	version, _, _ := unstructured.NestedString(obj.Object, "spec", "version")
	objs, err := manifest.Load(os.DirFS(r.project), version)
	namespace := obj.GetName()
	if version == "flux" {
		namespace = "flux-system"
	}
	for _, wanted := range objs {
		if namespaced, _ := c.IsObjectNamespaced(wanted); namespaced {
			wanted.SetNamespace(namespace)
		}
	}
	return c, slices.Insert(objs, 0, client.Object(object(corev1.SchemeGroupVersion.WithKind("Namespace"), "", namespace, "spec", map[string]any{}))), err
}

func (r baseline) install(ctx context.Context, obj *unstructured.Unstructured) error {
	if controllerutil.AddFinalizer(obj, baselineFinalizer) {
		if err := r.Onboarding.Client.Update(ctx, obj); err != nil {
			return err
		}
	}
	c, objs, err := r.connect(ctx, obj)
	for _, wanted := range objs {
		if err == nil {
			_, err = controllerutil.CreateOrUpdate(ctx, c, wanted, func() error { return nil })
		}
	}
	if err != nil {
		return err
	}
	return r.report(ctx, obj, api.ServiceStatus{Phase: api.PhaseReady})
}

func (r baseline) uninstall(ctx context.Context, obj *unstructured.Unstructured) error {
	if request := accessRequest(obj.GetName()); obj.GetAnnotations()["released"] != "" {
		if err := r.Platform.Client.Get(ctx, client.ObjectKeyFromObject(request), request); !apierrors.IsNotFound(err) {
			return errWait
		}
		obj.SetFinalizers(nil)
		return r.Onboarding.Client.Update(ctx, obj)
	}
	c, objs, err := r.connect(ctx, obj)
	if err != nil {
		return err
	}
	for _, crd := range objs {
		if used, err := inUse(ctx, c, crd); err != nil {
			return err
		} else if used {
			condition := metav1.Condition{Type: api.ConditionDeletionBlocked, Status: metav1.ConditionTrue, Reason: api.ReasonUserResourcesPresent, LastTransitionTime: *obj.GetDeletionTimestamp()}
			return errors.Join(errWait, r.report(ctx, obj, api.ServiceStatus{Phase: api.PhaseTerminating, Conditions: []metav1.Condition{condition}}))
		}
	}
	err = r.report(ctx, obj, api.ServiceStatus{Phase: api.PhaseTerminating})
	for _, installed := range slices.Backward(objs[1:]) { // The namespace stays.
		if deleting := c.Delete(ctx, installed); deleting == nil {
			err = errWait
		} else if !apierrors.IsNotFound(deleting) {
			return deleting
		}
	}
	if err != nil {
		return err
	}
	obj.SetAnnotations(map[string]string{"released": "true"})
	return errors.Join(errWait, r.Platform.Client.Delete(ctx, accessRequest(obj.GetName())), r.Onboarding.Client.Update(ctx, obj))
}

// inUse lists the objects of a CRD. It is false for anything else.
func inUse(ctx context.Context, c client.Client, crd client.Object) (bool, error) {
	kind, isCRD, _ := unstructured.NestedString(crd.(*unstructured.Unstructured).Object, "spec", "names", "kind")
	if !isCRD {
		return false, nil
	}
	mapping, err := c.RESTMapper().RESTMapping(schema.GroupKind{Group: schema.ParseGroupResource(crd.GetName()).Group, Kind: kind})
	if err != nil {
		return false, nil //nolint:nilerr // The CRD has gone.
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(mapping.GroupVersionKind)
	err = c.List(ctx, list)
	return len(list.Items) > 0, client.IgnoreNotFound(err)
}

func (r baseline) report(ctx context.Context, obj *unstructured.Unstructured, status api.ServiceStatus) error {
	status.ObservedGeneration = obj.GetGeneration()
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil || equality.Semantic.DeepEqual(obj.Object["status"], content) {
		return err
	}
	obj.Object["status"] = content
	return r.Onboarding.Client.Status().Update(ctx, obj)
}
