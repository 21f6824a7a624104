package conformance

import (
	"context"
	"fmt"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/tooling/preflight"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// secretKey is one key of one Secret.
type secretKey struct {
	secret preflight.Object
	key    string
}

// generatedPasswords returns the generated lines of the live Secrets. A line is generated if two runs of `plan` disagree on it.
func (s *suite) generatedPasswords(ctx context.Context) map[secretKey][]string {
	GinkgoHelper()
	if s.planErr != nil || !slices.ContainsFunc(s.planned.Objects, func(o preflight.Object) bool { return o.GroupKind == secretKind }) {
		return nil
	}
	first, second := s.plannedSecrets(ctx), s.plannedSecrets(ctx)
	passwords := map[secretKey][]string{}
	for secret, data := range first {
		for key, lines := range generatedLines(data, second[secret], s.secretData(ctx, secret)) {
			passwords[secretKey{secret, key}] = lines
		}
	}
	return passwords
}

// generatedLines returns, for each key, the lines of live at which first and second differ. It leaves out certificates
// and their private keys, which an upgrade renews.
func generatedLines(first, second, live map[string][]byte) map[string][]string {
	hasCertificate := false
	for _, value := range first {
		hasCertificate = hasCertificate || strings.Contains(string(value), "-----BEGIN CERTIFICATE-----")
	}
	generated := map[string][]string{}
	for key, value := range live {
		if hasCertificate && strings.Contains(string(value), "-----BEGIN ") {
			continue
		}
		a, b := strings.Split(string(first[key]), "\n"), strings.Split(string(second[key]), "\n")
		for i, line := range strings.Split(string(value), "\n") {
			if i < min(len(a), len(b)) && a[i] != b[i] && second[key] != nil {
				generated[key] = append(generated[key], line)
			}
		}
	}
	return generated
}

// lost names the keys that no longer have their generated lines.
func (s *suite) lost(ctx context.Context, passwords map[secretKey][]string) (names []string) {
	for at, lines := range passwords {
		now := strings.Split(string(s.secretData(ctx, at.secret)[at.key]), "\n")
		if slices.ContainsFunc(lines, func(line string) bool { return !slices.Contains(now, line) }) {
			names = append(names, fmt.Sprintf("%s, key %s", at.secret, at.key))
		}
	}
	slices.Sort(names)
	return names
}

func (s *suite) plannedSecrets(ctx context.Context) map[preflight.Object]map[string][]byte {
	GinkgoHelper()
	output, err := s.plan(ctx, GinkgoT().TempDir(), "")
	Expect(err).NotTo(HaveOccurred())
	_, objs, err := preflight.ParsePlan(output)
	Expect(err).NotTo(HaveOccurred())
	secrets := map[preflight.Object]map[string][]byte{}
	for _, obj := range objs {
		if obj.GroupVersionKind().GroupKind() == secretKind {
			id := preflight.Object{Location: obj.Location, GroupKind: secretKind, ObjectKey: client.ObjectKeyFromObject(obj)}
			secrets[id] = kube.Typed[corev1.Secret](obj.Unstructured).Data
		}
	}
	return secrets
}

// secretData returns nil if there is no such Secret.
func (s *suite) secretData(ctx context.Context, id preflight.Object) map[string][]byte {
	GinkgoHelper()
	secret := &corev1.Secret{}
	Expect(client.IgnoreNotFound(s.clusters().At(id.Location).Get(ctx, id.ObjectKey, secret))).To(Succeed())
	return secret.Data
}
