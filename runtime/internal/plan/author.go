package plan

import (
	"context"
	"fmt"
	"runtime/debug"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/spr/spr/runtime/api"
)

// AuthorTimeout bounds the context that Plan, Status and the hooks get.
const AuthorTimeout = 30 * time.Second

// Wait is the error for "not yet".
type Wait string

func (e Wait) Error() string { return string(e) }

// InvalidSpec is the error for a spec that the tenant has to change.
type InvalidSpec string

func (e InvalidSpec) Error() string { return string(e) }

// AuthorInput is what an author's code is given. Config is nil if there is none.
type AuthorInput struct {
	Service api.Service
	Config  api.Config
}

// Call runs code on copies of the input, with a deadline, and survives its panic.
//
// Explain the error with text, and do not wrap it: an author's Conflict would
// pass for a race that the runtime lost.
func (in AuthorInput) Call(ctx context.Context, timeout time.Duration, code func(context.Context, api.Service, api.Config) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v", cause)
			// The cause may quote a tenant's Secret. It is logged with the halt, which hides that.
			log.FromContext(ctx).Error(nil, "Recovered from a panic", "stack", string(debug.Stack()))
		}
	}()
	var cfg api.Config
	if in.Config != nil {
		cfg = in.Config.DeepCopyObject().(api.Config)
	}
	return code(ctx, in.Service.DeepCopyObject().(api.Service), cfg)
}
