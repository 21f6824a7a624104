package main

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// secretValues has the values that an upgrade must keep, by the Secret's name and the key, as in "db/password".
type secretValues map[string][]byte

func (c *cluster) secretValues(ctx context.Context, namespace string) (secretValues, error) {
	var secrets corev1.SecretList
	err := c.client.List(ctx, &secrets, client.InNamespace(namespace), client.MatchingFieldsSelector{Selector: notHelmRelease})
	return valuesToKeep(secrets.Items), err
}

var notHelmRelease = fields.OneTermNotEqualSelector("type", "helm.sh/release.v1")

// valuesToKeep leaves out certificates, and the private keys beside them, because a chart may renew those. It also leaves
// out timestamps, which a chart sets to the time of its render.
func valuesToKeep(secrets []corev1.Secret) secretValues {
	kept := secretValues{}
	for _, secret := range secrets {
		hasCertificate := slices.ContainsFunc(slices.Collect(maps.Values(secret.Data)), func(value []byte) bool {
			return isPEM(value) && bytes.Contains(value, []byte("-----BEGIN CERTIFICATE-----"))
		})
		for key, value := range secret.Data {
			if _, err := time.Parse(time.RFC3339, string(value)); err != nil && (!hasCertificate || !isPEM(value)) {
				kept[secret.Name+"/"+key] = value
			}
		}
	}
	return kept
}

func isPEM(value []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(value), []byte("-----BEGIN ")) }

// compare returns the keys that have another value in after, and those that it lacks. A value that now has the marker
// was changed on purpose.
func (before secretValues) compare(after secretValues) (changed, dropped []string) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		switch now, found := after[key]; {
		case !found:
			dropped = append(dropped, key)
		case !bytes.Equal(now, before[key]) && !bytes.Contains(now, []byte(changeMarker)):
			changed = append(changed, key)
		}
	}
	return changed, dropped
}
