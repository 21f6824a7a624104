package record

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/apierror"
	"github.com/spr/spr/runtime/internal/platform"
)

// This file copies the stored objects to the tenant's namespace on the workload cluster. Volume claims there outlast a
// ControlPlane, and need their passwords, but the tenant's namespace on the platform cluster does not.

const (
	// ChartPrefix starts the name of a chart's stored result.
	ChartPrefix = "chart."
	// CertificatesName is the name under which the webhooks' certificates are stored.
	CertificatesName = "spr.certificates"

	// shortestCredential keeps a value such as "1" from blanking most of a chart.
	shortestCredential = 4
)

func secretCopy(workload *platform.Cluster) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: workload.Namespace, Name: "spr-stored"}}
}

// CopyTo makes the copy. It leaves out what must not outlast the service: the webhooks' keys, and whatever a chart has
// rendered from credentials, which are the values that the plan has read from Secrets.
func (o StoredObjects) CopyTo(ctx context.Context, workload *platform.Cluster, credentials []string) error {
	secret, saved := o.secret(), secretCopy(workload)
	if err := o.Tenant.Client.Get(ctx, client.ObjectKeyFromObject(secret), secret); err != nil {
		return client.IgnoreNotFound(err)
	}
	delete(secret.Data, CertificatesName)
	if credentials = slices.DeleteFunc(slices.Clone(credentials), func(c string) bool { return len(c) < shortestCredential }); len(credentials) > 0 {
		if err := removeCredentials(secret, credentials); err != nil {
			return err
		}
	}
	_, err := controllerutil.CreateOrUpdate(ctx, workload.Client, saved, func() error {
		saved.Data = secret.Data
		return nil
	})
	if err != nil {
		return fmt.Errorf("copying the stored objects to the workload cluster: %s", apierror.Redacted(err))
	}
	return nil
}

// removeCredentials blanks them in the results of charts and in the delete hooks. Such a result gets no inputs, so that it
// is rendered again before it is used, and only its generated values are kept. An author's own result stays whole,
// because it would get new passwords.
func removeCredentials(secret *corev1.Secret, credentials []string) error {
	for name := range secret.Data {
		if !strings.HasPrefix(name, ChartPrefix) && name != deleteHooksKey {
			continue
		}
		stored, err := resultIn(secret, name)
		if err != nil {
			return err
		}
		blanked := false
		for _, obj := range stored.Objects {
			blanked = blank(obj.Object, credentials) || blanked
		}
		if slices.ContainsFunc(stored.Hooks, func(hook objects.Object) bool { return blank(hook.Content.Object, credentials) }) {
			delete(secret.Data, name)
		} else if blanked {
			stored.Inputs = ""
			if secret.Data[name], err = stored.pack(); err != nil {
				return err
			}
		}
	}
	return nil
}

// blank empties each string in an object that contains a credential, as text or in base64, and reports whether there was any.
func blank(node any, credentials []string) (found bool) {
	visit := func(child any, erase func()) {
		text, isText := child.(string)
		decoded, _ := base64.StdEncoding.DecodeString(text)
		if isText && slices.ContainsFunc(credentials, func(c string) bool { return strings.Contains(text, c) || strings.Contains(string(decoded), c) }) {
			found = true
			erase()
		} else if blank(child, credentials) {
			found = true
		}
	}
	switch node := node.(type) {
	case map[string]any:
		for key, child := range node {
			// A name that happens to equal a user name must stay, or the object's passwords would not be found again.
			if _, isText := child.(string); !isText || !slices.Contains([]string{"apiVersion", "kind", "name", "namespace"}, key) {
				visit(child, func() { node[key] = "" })
			}
		}
	case []any:
		for i, child := range node {
			visit(child, func() { node[i] = "" })
		}
	}
	return found
}
