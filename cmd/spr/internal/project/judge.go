package project

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spr/spr/runtime"
)

const (
	fixChart = "Change that with --values, or in a copy of the chart (`helm pull --untar`) that you give to --chart"

	fixUpgrade = `Give the chart what it asks for with --values, or remove the check from a copy of the
chart (` + "`helm pull --untar`" + `) that you give to --chart. All tenants share those values, so for
a password give a placeholder, and then set each tenant's own in Values, in plan.go`
)

// Judgement is what an author should know about a service that is accepted.
type Judgement struct {
	runtime.Judgement
	// NoUpgrade is set if the chart's upgrade has failed in a way that it may not on a real cluster.
	NoUpgrade *runtime.UpgradeError
}

// Judge fails for a service that no tenant could install, or that no tenant could ever change.
func (s Service) Judge(ctx context.Context, a Answers) (Judgement, error) {
	install, err := runtime.Judge(s.Objects, a.Namespace, a.Workload)
	judged := Judgement{Judgement: install}
	if s.Chart == nil {
		return judged, err
	} else if err != nil {
		return judged, fmt.Errorf("%w\n%s", err, fixChart)
	}

	upgraded, err := s.Chart.RenderUpgrade(ctx, a.chartRelease(), s.Objects)
	if errors.As(err, &judged.NoUpgrade) {
		return judged, refuseIfCertain(judged.NoUpgrade)
	} else if err != nil {
		return judged, fmt.Errorf("rendering the chart as an upgrade: %w", err)
	}
	upgrade, err := runtime.Judge(upgraded, a.Namespace, a.Workload)
	if err != nil {
		return judged, fmt.Errorf("when the chart is rendered as an upgrade, %w\n%s", err, fixChart)
	}
	for _, field := range upgrade.UnknownFields {
		if !slices.Contains(judged.UnknownFields, field) {
			judged.UnknownFields = append(judged.UnknownFields, field)
		}
	}
	return judged, nil
}

func refuseIfCertain(failure *runtime.UpgradeError) error {
	if !failure.Certain() {
		return nil
	}
	return fmt.Errorf("the chart installs, but fails when it is rendered as an upgrade, as under `helm upgrade`.\n"+
		"No tenant's service could get new values or this version:\n%s\n%s", failure.Detail(), fixUpgrade)
}
