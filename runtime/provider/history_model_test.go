package provider

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// This file has the model of one version of a generated service, and turns it into objects.

// The kinds that a history uses. Note and Board are the plan's. The service's controller creates the CRD of Part.
const (
	kindNote, kindBoard, kindPart        = "Note", "Board", "Part"
	kindSecret, kindConfigMap, kindClaim = "Secret", "ConfigMap", "PersistentVolumeClaim"
	kindDeployment, kindWebhook, kindCRD = "Deployment", "ValidatingWebhookConfiguration", "CustomResourceDefinition"
)

// The values of fields and keys.
const (
	plannedValue = "planned"
	customValue  = "custom"
	// forbiddenValue is the one value that validation rules refuse.
	forbiddenValue = "forbidden"
)

const (
	// permanentField is in every schema, so that every resource has a spec with a field manager.
	permanentField = "text"
	// emptyKey is in each of the model's Secrets, with no value. The service's controller fills it.
	emptyKey = "token"
	// managerAccount is the only ServiceAccount that has any rights.
	managerAccount = "manager"
)

var (
	// fieldNames are the optional fields of a spec, and also the keys of Secrets and ConfigMaps.
	fieldNames    = []string{"colour", "policy", "shape", "size"}
	defaultValues = []string{"low", "high"}
)

type serviceModel struct {
	Kinds []kindModel
	// Objects are the plan's custom resources, Secrets and ConfigMaps.
	Objects   []objectModel
	Claims    []string
	Workloads []workloadModel
	// Updates lists the kinds that the role of managerAccount may update. Unbound leaves out the role's binding.
	Updates []string
	Unbound bool
	// Webhook is the name of an admission webhook configuration that matches nothing, if there is one.
	Webhook string
	Image   int
}

type kindModel struct {
	Name string
	// Fields are sorted by name.
	Fields       []fieldModel
	ReportsPhase bool
}

type fieldModel struct {
	Name, Default string
	Rule          rulePlace
}

// rulePlace says where the schema has a rule against forbiddenValue. Ratcheting forgives only a rule on the field.
type rulePlace string

const (
	noRule      rulePlace = ""
	ruleOnField rulePlace = "field"
	ruleAtRoot  rulePlace = "root"
)

func (p rulePlace) message(field string) string { return fmt.Sprintf("the %s rule for %s", p, field) }

type objectID struct{ Kind, Name string }

func (id objectID) String() string { return id.Kind + " " + id.Name }
func (id objectID) isStore() bool  { return id.Kind == kindSecret || id.Kind == kindConfigMap }

func (id objectID) clusterScoped() bool {
	return id.Kind == kindBoard || id.Kind == kindWebhook || id.Kind == kindCRD
}

// section is the top-level field that holds the object's values.
func (id objectID) section() string {
	if id.isStore() {
		return "data"
	}
	return "spec"
}

type objectModel struct {
	ID objectID
	// Keys are the keys or fields that the plan sets.
	Keys []string
}

type workloadModel struct {
	Name, Account string
	// Selector is immutable, so a change replaces the Deployment.
	Selector string
	// Claim is the claim that the pods mount, if any.
	Claim string
}

func (m *serviceModel) String() string {
	data, err := json.Marshal(m)
	Expect(err).NotTo(HaveOccurred())
	return string(data)
}

func (m *serviceModel) deepCopy() *serviceModel {
	out := &serviceModel{}
	Expect(json.Unmarshal([]byte(m.String()), out)).To(Succeed())
	return out
}

func firstWhere[T any](items []T, matches func(T) bool) *T {
	if i := slices.IndexFunc(items, matches); i >= 0 {
		return &items[i]
	}
	return nil
}

func (m *serviceModel) kind(name string) *kindModel {
	return firstWhere(m.Kinds, func(k kindModel) bool { return k.Name == name })
}

func (m *serviceModel) object(id objectID) *objectModel {
	return firstWhere(m.Objects, func(o objectModel) bool { return o.ID == id })
}

func (m *serviceModel) workload(name string) *workloadModel {
	return firstWhere(m.Workloads, func(w workloadModel) bool { return w.Name == name })
}

func (k *kindModel) field(name string) *fieldModel {
	return firstWhere(k.Fields, func(f fieldModel) bool { return f.Name == name })
}

func (k *kindModel) add(field fieldModel) {
	k.Fields = append(k.Fields, field)
	slices.SortFunc(k.Fields, func(a, b fieldModel) int { return strings.Compare(a.Name, b.Name) })
}

// owners returns the objects that the service's controller may name in an owner reference.
func (m *serviceModel) owners() []objectID {
	var ids []objectID
	for _, obj := range m.Objects {
		ids = append(ids, obj.ID)
	}
	for _, workload := range m.Workloads {
		ids = append(ids, objectID{kindDeployment, workload.Name})
	}
	if m.Webhook != "" {
		ids = append(ids, objectID{kindWebhook, m.Webhook})
	}
	return ids
}

// Every version has these two objects. A Helm release may have the tenant's own values in them.
var (
	credentialsID = objectID{kindSecret, "credentials"}
	settingsID    = objectID{kindConfigMap, "settings"}
)

// modelCluster gives the model's objects their place in the ControlPlane that all histories share.
type modelCluster struct{ *driver }

// blank returns an object that has only its identity.
func (c modelCluster) blank(id objectID) *unstructured.Unstructured {
	obj := c.custom(id.Kind, c.id, id.Name)
	switch id.Kind {
	case kindSecret, kindConfigMap, kindClaim:
		obj.SetAPIVersion("v1")
	case kindDeployment:
		obj.SetAPIVersion("apps/v1")
	case kindPart:
		obj.SetAPIVersion(c.partGroup() + "/v1")
	case kindCRD:
		obj.SetAPIVersion("apiextensions.k8s.io/v1")
	case kindWebhook:
		obj.SetAPIVersion("admissionregistration.k8s.io/v1")
		obj.SetName(c.id + "-" + id.Name)
	}
	if id.clusterScoped() {
		obj.SetNamespace("")
	}
	return obj
}

func (c modelCluster) partGroup() string { return "parts." + c.userGroup() }

func (c modelCluster) partCRD() *apiextensionsv1.CustomResourceDefinition {
	return crd(c.partGroup(), kindPart, apiextensionsv1.NamespaceScoped)
}

// withValues returns a custom resource, Secret or ConfigMap that has these values.
func (c modelCluster) withValues(id objectID, values map[string]string) client.Object {
	switch id.Kind {
	case kindSecret:
		secret := &corev1.Secret{ObjectMeta: c.meta(id.Name), Data: map[string][]byte{}}
		for key, value := range values {
			secret.Data[key] = []byte(value)
		}
		return secret
	case kindConfigMap:
		return &corev1.ConfigMap{ObjectMeta: c.meta(id.Name), Data: values}
	}
	obj, spec := c.blank(id), map[string]any{permanentField: id.Name}
	for field, value := range values {
		spec[field] = value
	}
	obj.Object["spec"] = spec
	return obj
}

func (c modelCluster) render(m *serviceModel) objectList {
	objs := objectList{
		c.withValues(credentialsID, map[string]string{"admin": plannedValue}),
		c.withValues(settingsID, map[string]string{"mode": plannedValue}),
	}
	for _, kind := range m.Kinds {
		objs = append(objs, c.renderKind(kind))
	}
	for _, obj := range m.Objects {
		values := map[string]string{}
		for _, key := range obj.Keys {
			values[key] = plannedValue
		}
		if obj.ID.Kind == kindSecret {
			values[emptyKey] = ""
		}
		objs = append(objs, c.withValues(obj.ID, values))
	}
	for _, name := range m.Claims {
		objs = append(objs, claim(c.id, name))
	}
	for _, workload := range m.Workloads {
		objs = append(objs, c.renderWorkload(workload, m.Image))
	}
	if m.Webhook != "" {
		webhook := c.webhook()
		webhook.Name = c.blank(objectID{kindWebhook, m.Webhook}).GetName()
		objs = append(objs, webhook)
	}
	return append(objs, c.renderRights(m)...)
}

func (c modelCluster) renderKind(kind kindModel) *apiextensionsv1.CustomResourceDefinition {
	type properties = map[string]apiextensionsv1.JSONSchemaProps
	spec, status := properties{permanentField: {Type: "string"}}, properties{"ready": {Type: "boolean"}}
	root := &apiextensionsv1.JSONSchemaProps{Type: "object", Properties: properties{
		"spec": {Type: "object", Properties: spec}, "status": {Type: "object", Properties: status},
	}}
	if kind.ReportsPhase {
		status["phase"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	}
	for _, field := range kind.Fields {
		property := apiextensionsv1.JSONSchemaProps{Type: "string"}
		if field.Default != "" {
			property.Default = &apiextensionsv1.JSON{Raw: fmt.Appendf(nil, "%q", field.Default)}
		}
		rule := apiextensionsv1.ValidationRule{Message: field.Rule.message(field.Name)}
		switch field.Rule {
		case ruleOnField:
			rule.Rule = fmt.Sprintf("self != %q", forbiddenValue)
			property.XValidations = append(property.XValidations, rule)
		case ruleAtRoot:
			rule.Rule = fmt.Sprintf("!has(self.spec) || !has(self.spec.%s) || self.spec.%[1]s != %q", field.Name, forbiddenValue)
			root.XValidations = append(root.XValidations, rule)
		}
		spec[field.Name] = property
	}
	definition := c.noteCRD()
	if kind.Name == kindBoard {
		definition = c.boardCRD()
	}
	definition.Spec.Versions[0].Schema.OpenAPIV3Schema = root
	return definition
}

// parseKind is the inverse of renderKind.
func parseKind(definition *apiextensionsv1.CustomResourceDefinition) kindModel {
	root := definition.Spec.Versions[0].Schema.OpenAPIV3Schema
	kind := kindModel{Name: definition.Spec.Names.Kind}
	_, kind.ReportsPhase = root.Properties["status"].Properties["phase"]
	for _, name := range fieldNames {
		property, found := root.Properties["spec"].Properties[name]
		if !found {
			continue
		}
		field := fieldModel{Name: name}
		if property.Default != nil {
			field.Default = strings.Trim(string(property.Default.Raw), `"`)
		}
		for _, rule := range slices.Concat(property.XValidations, root.XValidations) {
			field.noteRuleIn(rule.Message)
		}
		kind.add(field)
	}
	return kind
}

// noteRuleIn sets the field's rule if text has the rule's message.
func (f *fieldModel) noteRuleIn(text string) {
	for _, place := range []rulePlace{ruleOnField, ruleAtRoot} {
		if strings.Contains(text, place.message(f.Name)) {
			f.Rule = place
		}
	}
}

func (c modelCluster) renderWorkload(workload workloadModel, image int) *appsv1.Deployment {
	d := c.controller(image)
	labels := map[string]string{"app": workload.Selector}
	d.Name, d.Spec.Selector.MatchLabels, d.Spec.Template.Labels = workload.Name, labels, labels
	pod := &d.Spec.Template.Spec
	pod.ServiceAccountName = workload.Account
	if workload.Claim != "" {
		source := corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: workload.Claim}}
		pod.Volumes = []corev1.Volume{{Name: "data", VolumeSource: source}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "data", MountPath: "/data"}}
	}
	return d
}

func (c modelCluster) renderRights(m *serviceModel) objectList {
	role := &rbacv1.ClusterRole{ObjectMeta: metav1.ObjectMeta{Name: c.id}}
	for _, kind := range m.Kinds {
		verbs := []string{"get", "list", "watch"}
		if slices.Contains(m.Updates, kind.Name) {
			verbs = append(verbs, "update", "patch")
		}
		role.Rules = append(role.Rules, rbacv1.PolicyRule{APIGroups: []string{c.userGroup()}, Resources: []string{resourceOfKind(kind.Name)}, Verbs: verbs})
	}
	objs := objectList{&corev1.ServiceAccount{ObjectMeta: c.meta(managerAccount)}, role}
	if m.Unbound {
		return objs
	}
	return append(objs, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: c.id},
		RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "ClusterRole", Name: c.id},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: c.id, Name: managerAccount}},
	})
}

func resourceOfKind(kind string) string { return strings.ToLower(kind) + "s" }
