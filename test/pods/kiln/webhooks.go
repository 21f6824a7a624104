package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

const certificate, key = "/certs/tls.crt", "/certs/tls.key"

func serveWebhooks() error {
	http.Handle("/glazes", &admission.Webhook{Handler: admission.HandlerFunc(judgeGlaze)})
	http.Handle("/pots", &admission.Webhook{Handler: admission.HandlerFunc(func(context.Context, admission.Request) admission.Response {
		return admission.Allowed("")
	})})
	return http.ListenAndServeTLS(":8443", certificate, key, nil)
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
