package platform

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/api"
)

const (
	// An AccessRequest must be at least this old to be replaced. The age doubles each time a replacement fails too, so
	// that a cluster that accepts no kubeconfig does not overload the platform.
	firstReplacement = 5 * time.Second
	lastReplacement  = 5 * time.Minute
	// rewritePatience is how long the platform gets to rewrite a kubeconfig before its AccessRequest is replaced.
	rewritePatience = 10 * time.Second
)

// accessFault is a failure that new credentials may fix.
type accessFault int

const (
	noFault accessFault = iota
	// revokedToken means that the cluster refuses the token, or that the token has lost a permission.
	revokedToken
	// untrustedCertificate means that the kubeconfig does not accept the cluster's certificate, as after a CA rotation.
	untrustedCertificate
)

func isCertificateError(err error) bool {
	return errors.As(err, new(*tls.CertificateVerificationError))
}

// remedy is what to do about an accessFault.
type remedy int

const (
	awaitBackoff remedy = iota
	// rewriteKubeconfig asks the platform to reconcile the AccessRequest. It revokes nothing, but a cluster provider
	// may ignore it.
	rewriteKubeconfig
	// replaceRequest deletes the AccessRequest, so that a new one is created.
	replaceRequest
)

// grant identifies the AccessRequest that credentials came from.
type grant struct {
	key client.ObjectKey
	uid types.UID
	// created is in Unix seconds, so that grants can be compared with ==.
	created int64
}

func (g grant) createdAt() time.Time { return time.Unix(g.created, 0) }

// renewal is the backoff for renewing the access to one cluster. The zero value is ready to use.
//
// It goes by the age of the AccessRequest, and counts the requests that have failed, whoever replaced them. Replicas
// that share a request therefore replace it no more often than one replica would.
type renewal struct {
	failed         types.UID
	minAge         time.Duration
	lastFault      time.Time
	askedToRewrite time.Time
}

// next returns the remedy for a fault of credentials that have just been read from the platform.
func (r *renewal) next(fault accessFault, g grant, now time.Time) remedy {
	switch {
	case now.Sub(r.lastFault) > 2*lastReplacement:
		*r = renewal{minAge: firstReplacement}
	case r.failed != g.uid:
		r.minAge = min(2*r.minAge, lastReplacement)
	}
	r.failed, r.lastFault = g.uid, now
	switch {
	case fault == untrustedCertificate && r.askedToRewrite.IsZero():
		r.askedToRewrite = now
		return rewriteKubeconfig
	case now.Sub(g.createdAt()) < r.minAge, now.Sub(r.askedToRewrite) < rewritePatience:
		return awaitBackoff
	default:
		return replaceRequest
	}
}

// requestRewrite asks the platform to write a new kubeconfig into the Secret of an AccessRequest.
func (p Platform) requestRewrite(ctx context.Context, g grant) error {
	request := &AccessRequest{}
	request.Namespace, request.Name = g.key.Namespace, g.key.Name
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, api.OperationAnnotation, api.OperationReconcile)
	if err := p.Client.Patch(ctx, request, client.RawPatch(types.MergePatchType, patch)); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("asking the platform to renew AccessRequest %s: %w", g.key, err)
	}
	return nil
}
