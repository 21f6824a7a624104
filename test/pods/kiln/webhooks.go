package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const certificate, key = "/certs/tls.crt", "/certs/tls.key"

func serveWebhooks() error {
	http.Handle("/glazes", &admission.Webhook{Handler: admission.HandlerFunc(judgeGlaze)})
	http.Handle("/pots", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Allowed("")
	})})
	http.HandleFunc("/convert", convertRacks)
	// Each request then checks the certificate.
	server := &http.Server{Addr: ":8443"}
	server.SetKeepAlivesEnabled(false)
	return server.ListenAndServeTLS(certificate, key)
}

// convertRacks renames the one field of a Rack, which is size in v1 and capacity in v2.
func convertRacks(w http.ResponseWriter, r *http.Request) {
	var review apiextensionsv1.ConversionReview
	if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	request := review.Request
	review.Request, review.Response = nil, &apiextensionsv1.ConversionResponse{UID: request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	from, to := "size", "capacity"
	if request.DesiredAPIVersion == version.String() {
		from, to = to, from
	}
	for _, raw := range request.Objects {
		rack := &unstructured.Unstructured{}
		_ = rack.UnmarshalJSON(raw.Raw) // The API server has encoded it.
		rack.SetAPIVersion(request.DesiredAPIVersion)
		if value, found, _ := unstructured.NestedInt64(rack.Object, "spec", from); found {
			rack.Object["spec"] = map[string]any{to: value}
		}
		review.Response.ConvertedObjects = append(review.Response.ConvertedObjects, runtime.RawExtension{Object: rack})
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // The API server reports a broken answer.
}

// judgeGlaze asks for more than the schema does.
func judgeGlaze(_ context.Context, request admission.Request) admission.Response {
	var glaze struct{ Spec struct{ Colour string } }
	if err := json.Unmarshal(request.Object.Raw, &glaze); err != nil || glaze.Spec.Colour == "" {
		return admission.Denied("a Glaze needs a colour")
	}
	return admission.Allowed("")
}

// registerWebhook keeps one that fails closed, has no owner, and is in no chart.
func (k kiln) registerWebhook(ctx context.Context) error {
	authority, err := os.ReadFile(certificate)
	if err != nil {
		return err
	}
	return k.ensure(ctx, &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name + "-registered"},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name:         "pots." + group,
			ClientConfig: admissionv1.WebhookClientConfig{CABundle: authority, Service: &admissionv1.ServiceReference{Namespace: k.namespace, Name: name, Path: new("/pots")}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Delete},
				Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: []string{"pots"}},
			}},
			FailurePolicy:           new(admissionv1.Fail),
			SideEffects:             new(admissionv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	})
}
