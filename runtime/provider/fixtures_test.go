package provider

import (
	"strings"
	"testing/fstest"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/spr/spr/runtime/api"
)

// widget is the service type of the providers under test.
type widget struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              api.ServiceSpec `json:"spec"`
	Status            widgetStatus    `json:"status,omitzero"`
}

type widgetStatus struct {
	api.ServiceStatus `json:",inline"`
	Endpoint          string `json:"endpoint,omitempty"`
	Full              bool   `json:"full"`
}

func (o *widget) GetServiceSpec() api.ServiceSpec      { return o.Spec }
func (o *widget) GetServiceStatus() api.ServiceStatus  { return o.Status.ServiceStatus }
func (o *widget) SetServiceStatus(s api.ServiceStatus) { o.Status.ServiceStatus = s }
func (o *widget) DeepCopyObject() runtime.Object {
	return &widget{o.TypeMeta, *o.ObjectMeta.DeepCopy(), *o.Spec.DeepCopy(), widgetStatus{*o.Status.ServiceStatus.DeepCopy(), o.Status.Endpoint, o.Status.Full}}
}

type settings struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`
	Spec              api.ConfigSpec   `json:"spec"`
	Status            api.ConfigStatus `json:"status,omitzero"`
}

func (o *settings) GetConfigSpec() api.ConfigSpec      { return o.Spec }
func (o *settings) GetConfigStatus() api.ConfigStatus  { return o.Status }
func (o *settings) SetConfigStatus(s api.ConfigStatus) { o.Status = s }
func (o *settings) DeepCopyObject() runtime.Object {
	return &settings{o.TypeMeta, *o.ObjectMeta.DeepCopy(), *o.Spec.DeepCopy(), *o.Status.DeepCopy()}
}

type settingsList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []settings `json:"items"`
}

func (l *settingsList) DeepCopyObject() runtime.Object {
	out := &settingsList{TypeMeta: l.TypeMeta, ListMeta: *l.ListMeta.DeepCopy()}
	for i := range l.Items {
		out.Items = append(out.Items, *l.Items[i].DeepCopyObject().(*settings))
	}
	return out
}

type testHook = Hook[*widget, *settings]

func addToScheme(group api.Group) func(*runtime.Scheme) error {
	return func(s *runtime.Scheme) error {
		version := schema.GroupVersion{Group: string(group), Version: "v1"}
		s.AddKnownTypeWithName(version.WithKind("Widget"), &widget{})
		s.AddKnownTypeWithName(version.WithKind("ProviderConfig"), &settings{})
		s.AddKnownTypeWithName(version.WithKind("ProviderConfigList"), &settingsList{})
		metav1.AddToGroupVersion(s, version)
		return nil
	}
}

func providerCRDs(group api.Group) fstest.MapFS {
	files := fstest.MapFS{}
	for cluster, c := range map[string]*apiextensionsv1.CustomResourceDefinition{
		onboardingCluster: crd(string(group), "Widget", apiextensionsv1.NamespaceScoped),
		platformCluster:   crd(string(group), "ProviderConfig", apiextensionsv1.ClusterScoped),
	} {
		c.Labels = map[string]string{clusterLabel: cluster}
		c.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["status"] = apiextensionsv1.JSONSchemaProps{
			Type: "object", XPreserveUnknownFields: new(true),
			Properties: map[string]apiextensionsv1.JSONSchemaProps{"endpoint": {Type: "string", MaxLength: new(int64(100))}},
		}
		data, err := yaml.Marshal(c)
		Expect(err).NotTo(HaveOccurred())
		files[cluster+".yaml"] = &fstest.MapFile{Data: data}
	}
	return files
}

func crd(group, kind string, scope apiextensionsv1.ResourceScope) *apiextensionsv1.CustomResourceDefinition {
	plural := strings.ToLower(kind) + "s"
	return &apiextensionsv1.CustomResourceDefinition{
		TypeMeta:   metav1.TypeMeta{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition"},
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: group, Scope: scope,
			Names:    apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Versions: []apiextensionsv1.CustomResourceDefinitionVersion{crdVersion("v1", true, true)},
		},
	}
}

func crdVersion(name string, served, storage bool) apiextensionsv1.CustomResourceDefinitionVersion {
	anything := apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)}
	return apiextensionsv1.CustomResourceDefinitionVersion{
		Name: name, Served: served, Storage: storage,
		Subresources: &apiextensionsv1.CustomResourceSubresources{Status: &apiextensionsv1.CustomResourceSubresourceStatus{}},
		Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{
			Type: "object", Properties: map[string]apiextensionsv1.JSONSchemaProps{"spec": anything, "status": anything},
		}},
	}
}

// The functions below build the service under test. Its names all contain the world's id, because all worlds share
// one API server as their ControlPlane.

func (w *world) userGroup() string { return w.id + ".example.com" }

func (w *world) noteCRD() *apiextensionsv1.CustomResourceDefinition {
	return crd(w.userGroup(), "Note", apiextensionsv1.NamespaceScoped)
}

func (w *world) boardCRD() *apiextensionsv1.CustomResourceDefinition {
	return crd(w.userGroup(), "Board", apiextensionsv1.ClusterScoped)
}

func (w *world) meta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.id, Name: name}
}

func (w *world) configMap(name string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: w.meta(name), Data: map[string]string{"colour": "green"}}
}

func (w *world) deployment() *appsv1.Deployment {
	labels := map[string]string{"app": "notes"}
	return &appsv1.Deployment{ObjectMeta: w.meta("controller"), Spec: appsv1.DeploymentSpec{
		Selector: &metav1.LabelSelector{MatchLabels: labels},
		Template: corev1.PodTemplateSpec{
			ObjectMeta: metav1.ObjectMeta{Labels: labels},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "example.com/notes:1"}}},
		},
	}}
}

func (w *world) webhook() *admissionv1.ValidatingWebhookConfiguration {
	return &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: w.id}, Webhooks: []admissionv1.ValidatingWebhook{{
		Name:                    "notes.example.com",
		ClientConfig:            admissionv1.WebhookClientConfig{Service: &admissionv1.ServiceReference{Namespace: w.id, Name: "webhook"}, CABundle: []byte("\n")},
		SideEffects:             new(admissionv1.SideEffectClassNone),
		AdmissionReviewVersions: []string{"v1"},
	}}}
}

func (w *world) standardObjects() []client.Object {
	return []client.Object{w.webhook(), w.deployment(), w.configMap("settings"), w.noteCRD()}
}

func (w *world) custom(kind, namespace, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(schema.GroupVersionKind{Group: w.userGroup(), Version: "v1", Kind: kind})
	obj.SetNamespace(namespace)
	obj.SetName(name)
	return obj
}

func (w *world) note(name string) *unstructured.Unstructured {
	return w.custom("Note", metav1.NamespaceDefault, name)
}

// clusterLabel says on which cluster `init` installs a CRD.
const clusterLabel, platformCluster, onboardingCluster = "openmcp.cloud/cluster", "platform", "onboarding"
