package pods

import (
	"cmp"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

const (
	caPath      = "/etc/open-control-plane/custom-ca"
	systemCerts = "/etc/ssl/certs:/etc/pki/tls/certs"
	// caChecksum restarts pods for a new bundle: most programs read theirs only once.
	caChecksum = "checksum/custom-ca"
)

// Extras is what a ProviderConfig gives to every pod.
type Extras struct {
	// Prefix keeps the copies of two providers in one namespace apart.
	Prefix      string
	PullSecrets []*corev1.Secret
	CABundle    string
	Mirrors     []api.ImageMirror
}

// Equip wires the extras into every pod template, and adds copies of them to each
// namespace that has one. The copies are part of the service like any other object.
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
			bundle := beside(obj, "ConfigMap", name(e.Prefix, "custom-ca-bundle"), &corev1.ConfigMap{Data: map[string]string{"ca.crt": e.CABundle}})
			trust(template.child("spec"), bundle.Name)
			if obj.Kind != "Job" { // Its template cannot change.
				template.child("metadata").child("annotations")[caChecksum] = fmt.Sprintf("%.8x", sha256.Sum256([]byte(e.CABundle)))
			}
			copies = appendNew(copies, bundle)
		}
	}
	return append(objs, copies...)
}

func trust(spec fields, configMap string) {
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
