package main

import (
	"context"
	"errors"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
)

const secretName = name + "-webhook"

// createCertificate keeps a Secret that is there.
func (k kiln) createCertificate(ctx context.Context) error {
	chain, key, err := cert.GenerateSelfSignedCertKey(name+"."+k.namespace+".svc", nil, nil)
	if err != nil {
		return err
	}
	return errors.Join(k.logRun(ctx, "create"), client.IgnoreAlreadyExists(k.Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: k.namespace, Name: secretName},
		Data:       map[string][]byte{corev1.TLSCertKey: chain, corev1.TLSPrivateKeyKey: key},
	})))
}

func (k kiln) patchWebhook(ctx context.Context) error {
	secret, config := &corev1.Secret{}, &admissionv1.ValidatingWebhookConfiguration{}
	if err := errors.Join(k.Get(ctx, client.ObjectKey{Namespace: k.namespace, Name: secretName}, secret), k.Get(ctx, client.ObjectKey{Name: name}, config)); err != nil {
		return err
	}
	patch := client.StrategicMergeFrom(config.DeepCopy())
	config.Webhooks[0].ClientConfig.CABundle = secret.Data[corev1.TLSCertKey]
	return errors.Join(k.logRun(ctx, "patch"), k.Patch(ctx, config, patch))
}

// logRun adds a word to a ConfigMap, so that a test can tell which hooks ran, and in what order.
func (k kiln) logRun(ctx context.Context, hook string) error {
	runs := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: k.namespace, Name: name + "-runs"}}
	_, err := controllerutil.CreateOrUpdate(ctx, k, runs, func() error {
		runs.Data = map[string]string{"runs": runs.Data["runs"] + hook + " "}
		return nil
	})
	return err
}
