package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/plan/references"
	"github.com/spr/spr/runtime/landscape"
	"github.com/spr/spr/runtime/manifest"
)

// maxTenants keeps a slip of the hand from exhausting the machine. Each tenant's servers take some 400 MB.
const maxTenants = 20

// tenants is the value of TENANTS, or 0 if it is not set. The first tenant is the ControlPlane that make dev always has.
type tenants int

func parseTenants(value, controlPlaneFile string) (tenants, error) {
	n, err := strconv.Atoi(value)
	switch {
	case value == "":
		return 0, nil
	case err != nil || n < 1 || n > maxTenants:
		return 0, fmt.Errorf("TENANTS must be a number from 1 to %d, and is %q", maxTenants, value)
	case controlPlaneFile != "":
		return 0, errors.New("TENANTS starts an API server for each tenant, so it cannot be used with CONTROLPLANE")
	}
	return tenants(n), nil
}

func tenantKey(number int) types.NamespacedName {
	if number == 1 {
		return controlPlane
	}
	return types.NamespacedName{Namespace: controlPlane.Namespace, Name: fmt.Sprint(controlPlane.Name, "-", number)}
}

func (n tenants) start(ctx context.Context, l *landscape.Landscape) error {
	var servers errgroup.Group
	servers.SetLimit(4)
	for number := 2; number <= int(n); number++ {
		servers.Go(func() error {
			cluster, err := l.StartControlPlane(ctx, tenantKey(number))
			if err != nil {
				return err
			}
			return os.WriteFile(kubeconfig(fmt.Sprint("controlplane-", number)), cluster.Kubeconfig, 0o600)
		})
	}
	return servers.Wait()
}

// order creates the sample service object for each tenant, and any Secrets and ConfigMaps in its file once.
func (n tenants) order(ctx context.Context, l *landscape.Landscape) error {
	if n == 0 {
		return nil
	}
	files, err := manifest.Files(os.DirFS("."), samplesDir+"/service.yaml")
	if err != nil {
		return err
	}
	sample, objs, err := references.ReadSample(files...)
	if err != nil {
		return err
	}
	for number := 1; number <= int(n); number++ {
		service := sample.DeepCopy()
		service.SetName(tenantKey(number).Name)
		objs = append(objs, service)
	}
	for _, obj := range objs {
		obj.SetNamespace(controlPlane.Namespace)
		if err := l.Onboarding.Client.Create(ctx, obj, client.FieldValidation("Strict")); err != nil {
			return fmt.Errorf("applying %s/service.yaml: %w", samplesDir, err)
		}
	}
	return nil
}

func (n tenants) instructions(kubectl string, config *unstructured.Unstructured) string {
	return fmt.Sprintf(`Landscape ready

The service is ordered for %[1]d tenants. The kubeconfig of the first is %[2]s,
and that of the second %[3]s.
To rehearse a rollout, try these in another terminal, in this folder:

  # No image can be pulled from a registry under .invalid. Put your images' registry in "from".
  %[4]s patch %[5]s --type=merge -p '{"spec":{"rollout":{"soak":"5s","deadline":"20s"},"imageMirrors":[{"from":"example.com","to":"typo.invalid"}]}}'
  %[4]s wait %[5]s --for=jsonpath='{.status.rollout.phase}'=Halted --timeout=2m
  %[4]s describe %[5]s

  # The fix goes to the failed services first.
  %[4]s patch %[5]s --type=merge -p '{"spec":{"imageMirrors":null}}'
  %[4]s get %[5]s --watch

Saving a file rebuilds the provider, which starts a rollout too. Its log follows here, and is in
%[6]s in full. Ctrl-C stops everything.
`, n, kubeconfig("controlplane"), kubeconfig("controlplane-2"), kubectl+" --kubeconfig "+kubeconfig("platform"), strings.ToLower(config.GetKind())+"/"+config.GetName(), logFile)
}
