// Package serving issues and renews the certificate with which a service's pods serve webhooks through the gateway.
//
// A tenant has three self-signed certificates: the previous, the current and the next. The pods serve the current one, and the
// ControlPlane trusts all three. A renewal moves each up by one. The new current certificate has then been trusted for
// months, and the old one still is, so the pods and the webhooks can be updated in any order with no failed request.
package serving

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	// Period is the time between two renewals, unless the operator shortens it.
	Period = 120 * 24 * time.Hour
	// lifetime leaves a service that is unmanaged, or whose upgrade is held, two years without a renewal.
	lifetime = 9 * Period
	// clockSkew allows for a ControlPlane whose clock is behind.
	clockSkew = time.Hour
)

// Certificate is what the pods and the ControlPlane get, as PEM.
type Certificate struct{ Certificate, Key, Trusted []byte }

// Checksum changes with each renewal.
func (c Certificate) Checksum() string { return fmt.Sprintf("%.8x", sha256.Sum256(c.Certificate)) }

// Placeholder stands for a certificate where there is no cluster.
func Placeholder(string) (Certificate, error) {
	text := []byte("# issued by the provider\n")
	return Certificate{text, text, text}, nil
}

// Set is a tenant's certificates. It has the form of a Secret, in which it is stored. The zero value has none.
type Set struct{ corev1.Secret }

// Current returns what is in use.
func (s Set) Current() Certificate {
	return Certificate{s.Data["current.crt"], s.Data["current.key"], slices.Concat(s.Data["previous.crt"], s.Data["current.crt"], s.Data["next.crt"])}
}

func (s Set) next() *x509.Certificate {
	if block, _ := pem.Decode(s.Data["next.crt"]); block != nil {
		if parsed, err := x509.ParseCertificate(block.Bytes); err == nil {
			return parsed
		}
	}
	return &x509.Certificate{}
}

// Covers reports whether the set is for the host names in a domain.
func (s Set) Covers(domain string) bool { return slices.Contains(s.next().DNSNames, "*."+domain) }

// Issued returns when the set was made or last renewed.
func (s Set) Issued() time.Time { return s.next().NotBefore.Add(clockSkew) }

// Renewed returns the set after one renewal. If s does not cover the domain, it returns a new one.
func (s Set) Renewed(domain string, now time.Time) (Set, error) {
	data := map[string][]byte{"previous.crt": s.Data["current.crt"], "current.crt": s.Data["next.crt"], "current.key": s.Data["next.key"]}
	var err error
	if !s.Covers(domain) {
		data = map[string][]byte{}
		data["current.crt"], data["current.key"], err = issue(domain, now)
	}
	if err == nil {
		data["next.crt"], data["next.key"], err = issue(domain, now)
	}
	return Set{corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "spr-certificates"}, Data: data}}, err
}

// issue makes a certificate for every host name in the domain, so that a new webhook needs no new one. Only the tenant's
// own ControlPlane trusts it, and it can sign no other.
func issue(domain string, now time.Time) (certificate, key []byte, _ error) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "spr webhooks " + rand.Text()}, DNSNames: []string{"*." + domain},
		NotBefore: now.Add(-clockSkew), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth}, BasicConstraintsValid: true,
	}
	if certificate, err = x509.CreateCertificate(rand.Reader, template, template, private.Public(), private); err != nil {
		return nil, nil, err
	}
	key, err = x509.MarshalPKCS8PrivateKey(private)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}), err
}
