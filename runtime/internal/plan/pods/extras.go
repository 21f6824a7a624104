package pods

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

const (
	caPath      = "/etc/open-control-plane/custom-ca"
	systemCerts = "/etc/ssl/certs:/etc/pki/tls/certs"
	// caChecksum is an annotation that restarts pods when the bundle changes. Most programs read it only at start.
	caChecksum = "checksum/custom-ca"
)

// Extras are the settings that a ProviderConfig adds to every pod.
type Extras struct {
	// Prefix starts the names of the copied Secrets and ConfigMaps, so that two providers can share a namespace.
	Prefix      string
	PullSecrets []*corev1.Secret
	CABundle    string
	Mirrors     []api.ImageMirror
}

// Equip adds the extras to every pod template. It also adds copies of the pull secrets and the CA bundle to each
// namespace that has pods. Those copies are ordinary objects of the service.
func (e Extras) Equip(objs []objects.Object) []objects.Object {
	var copies []objects.Object
	for _, obj := range objs {
		template := templateOf(obj)
		if template == nil {
			continue
		}
		eachImage(obj, func(image string) string { return mirrored(image, e.Mirrors) })
		for _, source := range e.PullSecrets {
			secret := beside(obj, "Secret", name(e.Prefix, source.Name), &corev1.Secret{Type: source.Type, Data: source.Data})
			template.child("spec").put("imagePullSecrets", "name", &corev1.LocalObjectReference{Name: secret.Name})
			copies = appendNew(copies, secret)
		}
		if e.CABundle != "" {
			bundle := beside(obj, "ConfigMap", e.bundleName(), &corev1.ConfigMap{Data: map[string]string{"ca.crt": e.CABundle}})
			mountCABundle(template.child("spec"), bundle.Name)
			if obj.Kind != "Job" { // Its template cannot change.
				template.child("metadata").child("annotations")[caChecksum] = e.checksum()
			}
			copies = appendNew(copies, bundle)
		}
	}
	return append(objs, copies...)
}

func (e Extras) bundleName() string { return name(e.Prefix, "custom-ca-bundle") }

func (e Extras) checksum() string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(e.CABundle))) }

// Renew updates the credentials in an object that Equip has made or changed earlier. It adds none.
func (e Extras) Renew(obj objects.Object) {
	for _, source := range e.PullSecrets {
		if obj.HoldsKeys() && obj.Kind == "Secret" && obj.Name == name(e.Prefix, source.Name) {
			obj.Content.Object["data"] = encode(&corev1.Secret{Data: source.Data})["data"]
		}
	}
	if e.CABundle == "" {
		return
	}
	if obj.HoldsKeys() && obj.Kind == "ConfigMap" && obj.Name == e.bundleName() {
		fields(obj.Content.Object).child("data")["ca.crt"] = e.CABundle
	}
	if _, has, _ := unstructured.NestedString(templateOf(obj), "metadata", "annotations", caChecksum); has {
		templateOf(obj).child("metadata").child("annotations")[caChecksum] = e.checksum()
	}
}

func mountCABundle(spec fields, configMap string) {
	source := &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: configMap}}
	spec.mount(corev1.Volume{Name: "spr-custom-ca", VolumeSource: corev1.VolumeSource{ConfigMap: source}}, caPath)
	for _, container := range spec.containers() {
		var own string
		for _, env := range container.items("env") {
			if env["name"] == "SSL_CERT_DIR" {
				own, _ = env["value"].(string)
			}
		}
		container.setEnv("SSL_CERT_DIR", cmp.Or(own, systemCerts)+":"+caPath)
	}
}
