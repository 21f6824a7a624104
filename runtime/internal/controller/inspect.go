package controller

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/controller/inspection"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/platform"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/internal/status/text"
)

// inspect implements the command of that name. It only reads, and reports whatever it can while a cluster is down.
func (d *Definition) inspect(ctx context.Context, opts Options, env Environment) (err error) {
	if opts.name == "" {
		if opts.name, err = d.onlyProvider(ctx, opts, env); err != nil {
			return err
		}
	}
	p, err := NewProcess(d, opts, env)
	if err != nil {
		return err
	}
	key := opts.inspected
	found := inspection.Sources{Provider: p.name, Kind: p.ServiceKind.GroupKind(), Key: key, RecordKey: p.Records().Key(key), Kubeconfigs: map[string]platform.Credentials{}}
	note := func(what string, err error) {
		if err != nil {
			found.Unread = append(found.Unread, what+": "+text.Cause(err))
		}
	}

	serviceErr := p.readService(ctx, &found)
	note("the service object", serviceErr)
	found.Record, err = p.Records().Store(p.platform.Client, key, record.Snapshot{}).Load(ctx)
	if apierrors.IsNotFound(serviceErr) && found.Record == nil && err == nil {
		return fmt.Errorf("there is no %s %s, and no record of one", p.ServiceKind.Kind, key)
	}
	note("the record", err)
	config := p.NewConfig()
	note("the ProviderConfig", kube.Get(ctx, p.platform.Client, p.ConfigKind, client.ObjectKey{Name: p.ConfigName}, config))
	found.Config = config

	tenant := platform.Tenant{Platform: p.platform, Controller: p.TenantController, Key: key, Roles: p.Roles}
	for name, role := range map[string]platform.Role{inspection.ControlPlane: p.Roles.ControlPlane, inspection.Workload: p.Roles.Workload} {
		if credentials, err := p.platform.Granted(ctx, tenant.RequestKey(role)); err == nil {
			found.Kubeconfigs[name] = credentials
		} else if name == inspection.ControlPlane || !apierrors.IsNotFound(err) {
			note("access to the "+name+" cluster", err)
		}
	}

	report := found.Report()
	if opts.output == "json" {
		encoder := json.NewEncoder(env.Stdout)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(report)
	}
	return report.Print(env.Stdout)
}

// readService uses the access that the command run has requested.
func (p *Process) readService(ctx context.Context, found *inspection.Sources) error {
	request, err := platform.Onboarding{Platform: p.platform, Controller: p.OnboardingController, Namespace: p.namespace, Command: commandRun}.Find(ctx)
	if found.Namespace = cmp.Or(request.Namespace, p.namespace); err != nil {
		return err
	}
	credentials, err := p.platform.Granted(ctx, request)
	if err != nil {
		return errors.New(err.Error()) // A missing Secret must not look like a missing service object.
	}
	found.Kubeconfigs[inspection.Onboarding] = credentials
	cfg, err := p.platform.RESTConfig(credentials)
	if err != nil {
		return err
	}
	onboarding, err := p.LiveClient(cfg)
	if err != nil {
		return err
	}
	service := p.NewService()
	if err = kube.Get(ctx, onboarding, p.ServiceKind, found.Key, service); err == nil || errors.Is(err, kube.ErrUndecodable) {
		found.Service = service
	}
	return err
}

// onlyProvider returns the name of the one ProviderConfig of this provider's kind.
func (d *Definition) onlyProvider(ctx context.Context, opts Options, env Environment) (string, error) {
	nameless := *d // NewProcess fills in the names that follow from the provider's.
	p, err := NewProcess(&nameless, opts, env)
	if err != nil {
		return "", err
	}
	configs := kube.MetadataList(d.ConfigKind)
	if err := p.platform.Client.List(ctx, configs); err != nil {
		return "", fmt.Errorf("listing the ProviderConfigs; is KUBECONFIG that of the platform cluster? %w", err)
	} else if len(configs.Items) != 1 {
		return "", fmt.Errorf("there are %d ProviderConfigs, so give --provider-name", len(configs.Items))
	}
	return configs.Items[0].Name, nil
}
