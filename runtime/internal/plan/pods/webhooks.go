package pods

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/plan/serving"
)

// This file lets a ControlPlane call webhooks whose pods are on the workload cluster. Each gets a route through the
// gateway, and a URL in place of its Service. TLS passes through, so the pods get a certificate for the gateway's host name.

const (
	// CertificateSecret has the certificate that the provider has issued.
	CertificateSecret = "spr-webhook-tls"
	// certificateChecksum restarts the pods when the certificate is renewed. Not every server reads its files again.
	certificateChecksum = "checksum/webhook-certificate"

	skipAdvice = ". To do without it, the provider's author can call SkipWebhooks"
)

// wiring routes the webhooks of one plan.
type wiring struct {
	Remote
	objs   []objects.Object
	added  []objects.Object
	result *Placement
}

func (r Remote) throughGateway(objs []objects.Object, result *Placement) ([]objects.Object, error) {
	w := &wiring{Remote: r, objs: objs, result: result}
	for _, backend := range r.Exposed {
		if err := w.expose(backend); err != nil {
			return nil, err
		}
	}
	var leftOut []objects.ID
	for i, obj := range objs {
		calls := w.callsToRelocated(obj)
		switch {
		case len(calls) == 0:
		case obj.Kind == "APIService":
			// An APIService cannot name a URL.
			result.Problems, leftOut = append(result.Problems, obj.ID.String()+" calls a Service, and is left out"), append(leftOut, obj.ID)
		case obj.NoWebhook && obj.IsCRD():
			result.Problems = append(result.Problems, obj.ID.String()+" calls a Service for conversion, which will fail")
		case obj.NoWebhook:
			leftOut = append(leftOut, obj.ID)
		default:
			for _, call := range calls {
				if err := w.reroute(&objs[i], call); err != nil {
					return nil, err
				}
			}
			w.holdResources(objs[i])
		}
	}
	return append(slices.DeleteFunc(objs, func(obj objects.Object) bool { return slices.Contains(leftOut, obj.ID) }), w.added...), nil
}

// callsToRelocated returns the parts of obj that make the API server call a Service, unless the plan leaves that Service
// in the ControlPlane. They are not copies.
func (w *wiring) callsToRelocated(obj objects.Object) (calls []fields) {
	at := func(f fields, path ...string) {
		value, _, _ := unstructured.NestedFieldNoCopy(f, path...)
		if call, _ := value.(map[string]any); call["service"] != nil && obj.Relocate {
			if service := w.find(serviceOf(call)); service == nil || service.Relocate {
				calls = append(calls, call)
			}
		}
	}
	switch obj.Wave {
	case objects.WaveCRD:
		at(obj.Content.Object, "spec", "conversion", "webhook", "clientConfig")
	case objects.WaveRegistration:
		at(obj.Content.Object, "spec")
		for _, webhook := range fields(obj.Content.Object).items("webhooks") {
			at(webhook, "clientConfig")
		}
	}
	return calls
}

// serviceReference is the field service of a webhook's clientConfig.
type serviceReference struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Path      string `json:"path"`
	Port      int32  `json:"port"`
}

func referenceIn(call fields) serviceReference {
	content, _ := call["service"].(map[string]any)
	return *kube.Typed[serviceReference](&unstructured.Unstructured{Object: content})
}

func serviceOf(call fields) objects.ID {
	ref := referenceIn(call)
	return objects.ID{Location: api.LocationControlPlane, Kind: "Service", Namespace: ref.Namespace, Name: ref.Name}
}

func (w *wiring) find(id objects.ID) *objects.Object {
	if i := slices.IndexFunc(w.objs, func(obj objects.Object) bool { return obj.ID == id }); i >= 0 {
		return &w.objs[i]
	}
	return nil
}

func (w *wiring) refuse(id objects.ID, why string) {
	if !slices.ContainsFunc(w.result.Refused, func(o objects.Outcome) bool { return o.ID == id }) {
		w.result.Refused = append(w.result.Refused, objects.Outcome{ID: id, Phase: api.ResourceFailed, Unapplied: true, Message: why})
	}
}

func (w *wiring) expose(backend Backend) error {
	if !slices.ContainsFunc(w.objs, func(obj objects.Object) bool { return isService(obj) && obj.Relocate && obj.Name == backend.Service }) {
		return objects.InvalidError{Err: fmt.Errorf("it exposes the Service %s, and has none of that name on the workload cluster", backend.Service)}
	}
	gateway, err := w.Gateway()
	if gateway != nil { // Otherwise Expose has failed.
		w.added = appendNew(w.added, w.route(*gateway, backend))
	}
	return err
}

func isService(obj objects.Object) bool { return obj.Group == "" && obj.Kind == "Service" }

// reroute makes one call of caller go through the gateway.
func (w *wiring) reroute(caller *objects.Object, call fields) error {
	ref, servers := referenceIn(call), w.serversOf(serviceOf(call))
	if len(servers) == 0 {
		w.refuse(caller.ID, "calls "+serviceOf(call).String()+", for which the plan has no pods"+skipAdvice)
		return nil
	}
	gateway, err := w.Gateway()
	if gateway == nil {
		w.refuse(caller.ID, "needs a gateway, and the workload cluster has none"+skipAdvice)
		return err
	}
	backend := Backend{ref.Name, cmp.Or(ref.Port, 443)}
	route := w.route(*gateway, backend)
	w.added = appendNew(w.added, route)
	delete(call, "service")
	call["url"] = fmt.Sprintf("https://%s:%d%s", gateway.Host(w.Namespace, backend), gateway.Port, ref.Path)
	if !caller.IsCRD() {
		caller.Awaits = append(caller.Awaits, route.ID)
		for _, server := range servers {
			caller.Awaits = append(caller.Awaits, w.movedID(server.ID))
		}
	}
	if slices.Contains(w.Exposed, backend) {
		return nil // The author has the host name, and the service makes its own certificate.
	}

	certificate, err := w.Certificate(gateway.Domain)
	if err != nil {
		return err
	}
	for _, server := range servers {
		if why := w.mount(server, certificate); why != "" {
			w.refuse(caller.ID, "is served by "+server.ID.String()+", which "+why+". If the service makes its own certificate, the provider's author can give it the host name with Expose")
		}
	}
	call["caBundle"] = base64.StdEncoding.EncodeToString(certificate.Trusted)
	// cert-manager would put its own CA there.
	if annotations := caller.Content.GetAnnotations(); annotations != nil {
		maps.DeleteFunc(annotations, func(key, _ string) bool { return strings.HasPrefix(key, "cert-manager.io/inject-") })
		caller.Content.SetAnnotations(annotations)
	}
	return nil
}

func (w *wiring) serversOf(id objects.ID) []objects.Object {
	service := w.find(id)
	return slices.DeleteFunc(slices.Clone(w.objs), func(obj objects.Object) bool {
		return service == nil || !obj.Relocate || !KeepsRunning(obj.Entry) || !Serves(obj, kube.Typed[corev1.Service](service.Content))
	})
}

// holdResources keeps the plan's own custom resources from being written before a webhook that would judge them is registered.
func (w *wiring) holdResources(configuration objects.Object) {
	var groups []string
	for _, webhook := range fields(configuration.Content.Object).items("webhooks") {
		for _, rule := range webhook.items("rules") {
			some, _, _ := unstructured.NestedStringSlice(rule, "apiGroups")
			groups = append(groups, some...)
		}
	}
	for i, obj := range w.objs {
		if obj.Wave == objects.WaveCustom && slices.Contains(groups, obj.Group) {
			w.objs[i].Awaits = append(w.objs[i].Awaits, configuration.ID)
		}
	}
}

// These find the volume with a webhook's certificate among several, by its name, its Secret's name and its path.
var volumeHints = []*regexp.Regexp{regexp.MustCompile(`tls|cert`), regexp.MustCompile(`webhook|admission`)}

// mount puts the certificate in place of the TLS Secret that a workload mounts. It says why if it cannot.
func (w *wiring) mount(server objects.Object, certificate serving.Certificate) (why string) {
	var best []fields
	bestScore := 0
	for _, volume := range templateOf(server).child("spec").items("volumes") {
		source, _ := volume["secret"].(map[string]any)
		switch score := w.likeness(server, volume); {
		case source["secretName"] == CertificateSecret:
			return "" // It serves several webhooks.
		case score > bestScore:
			best, bestScore = []fields{source}, score
		case score == bestScore && score > 0:
			best = append(best, source)
		}
	}
	if len(best) == 0 {
		return "mounts no TLS Secret"
	} else if len(best) > 1 {
		return "mounts several Secrets that may have its certificate"
	}

	original, _ := best[0]["secretName"].(string)
	keys := []string{corev1.TLSCertKey, corev1.TLSPrivateKeyKey, "ca.crt", "cert", "key", "ca"}
	if planned := w.find(sibling(server, "Secret", original)); planned != nil {
		data, _ := planned.Content.Object["data"].(map[string]any)
		keys = slices.AppendSeq(keys, maps.Keys(data))
	}
	for _, item := range best[0].items("items") {
		key, _ := item["key"].(string)
		keys = append(keys, key)
	}
	w.supply(server, certificate, keys)
	best[0]["secretName"] = CertificateSecret
	templateOf(server).child("metadata").child("annotations")[certificateChecksum] = certificate.Checksum()
	return ""
}

// likeness is 0 for a volume that cannot be the one with the certificate, and higher the more likely it is.
func (w *wiring) likeness(server objects.Object, volume fields) (score int) {
	name, found, _ := unstructured.NestedString(volume, "secret", "secretName")
	if !found {
		return 0
	}
	if planned := w.find(sibling(server, "Secret", name)); planned != nil {
		data, _ := planned.Content.Object["data"].(map[string]any)
		keys := slices.Collect(maps.Keys(data))
		isPair := slices.ContainsFunc(keys, keyName.MatchString) && slices.ContainsFunc(keys, func(key string) bool { return partOf(key) == certificatePart && certificateName.MatchString(key) })
		if len(data) > 0 && !isPair {
			return 0
		}
	}
	words := fmt.Sprint(name, " ", volume["name"])
	for _, container := range templateOf(server).child("spec").containers() {
		for _, mount := range container.items("volumeMounts") {
			if mount["name"] == volume["name"] {
				words += fmt.Sprint(" ", mount["mountPath"])
			}
		}
	}
	words = strings.ToLower(words)
	for _, hint := range volumeHints {
		if hint.MatchString(words) {
			score++
		}
	}
	if score > 0 && strings.Contains(words, "serv") { // That tells a server's certificate from a client's, and nothing by itself.
		score++
	}
	return score
}

// part is what a key of a TLS Secret holds. Services have their own names for the three.
type part int

const (
	certificatePart part = iota
	keyPart
	authorityPart
)

var (
	certificateName = regexp.MustCompile(`(?i)crt|cer|pem`)
	keyName         = regexp.MustCompile(`(?i)(^|[._-])key(\.pem)?$`)
	authorityName   = regexp.MustCompile(`(?i)^(ca|root)`)
)

func partOf(key string) part {
	switch {
	case keyName.MatchString(key):
		return keyPart
	case authorityName.MatchString(key):
		return authorityPart
	default:
		return certificatePart
	}
}

// supply adds the certificate's Secret to the plan, with those keys among its own.
func (w *wiring) supply(server objects.Object, certificate serving.Certificate, keys []string) {
	// It is beside the pods until they are moved, so that they find it there.
	secret := beside(server, "Secret", CertificateSecret, &corev1.Secret{})
	secret.Relocate, secret.OnWorkload, secret.AfterHooks = true, true, true
	if i := slices.IndexFunc(w.added, func(obj objects.Object) bool { return obj.Kind == "Secret" }); i >= 0 {
		secret = w.added[i]
	}
	content := map[part][]byte{certificatePart: certificate.Certificate, keyPart: certificate.Key, authorityPart: certificate.Trusted}
	for _, key := range keys {
		fields(secret.Content.Object).child("data")[key] = base64.StdEncoding.EncodeToString(content[partOf(key)])
	}
	w.added = appendNew(w.added, secret)
}
