package serving

import (
	"crypto/tls"
	"crypto/x509"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func TestPodsAndWebhooksMayBeOneRenewalApart(t *testing.T) {
	g, now := NewWithT(t), time.Now()
	var sets []Set
	for set := (Set{}); len(sets) < 4; now = now.Add(Period) {
		var err error
		set, err = set.Renewed("example.com", now)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(set.Issued()).To(BeTemporally("~", now, time.Second))
		sets = append(sets, set)
	}
	for i, pods := range sets {
		served, err := tls.X509KeyPair(pods.Current().Certificate, pods.Current().Key)
		g.Expect(err).NotTo(HaveOccurred())
		for j, webhooks := range sets {
			roots := x509.NewCertPool()
			roots.AppendCertsFromPEM(webhooks.Current().Trusted)
			_, err := served.Leaf.Verify(x509.VerifyOptions{DNSName: "hook.example.com", Roots: roots, CurrentTime: now})
			g.Expect(err == nil).To(Equal(max(i-j, j-i) <= 1), "pods at %d, webhooks at %d: %v", i, j, err)
		}
	}
	g.Expect(sets[3].Covers("example.org")).To(BeFalse())
}
