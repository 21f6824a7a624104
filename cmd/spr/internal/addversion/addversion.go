// Package addversion adds a version of the service to a generated project, and compares it with a version that the
// project already offers.
package addversion

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/project"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
	"github.com/spr/spr/runtime"
)

// Request is what the author asks for.
type Request struct {
	Dir, Version string
	// From is the version to compare with, or empty for the one before Version.
	From string
	// These are as for `spr init`.
	Manifests, Chart, Values string
	SkipSchema               bool
	Stdin                    io.Reader
}

// Entry says what happens to one file or folder.
type Entry struct{ Path, What string }

// Plan is a prepared addition. Nothing is written until Apply.
type Plan struct {
	// Request has its From filled in.
	Request
	// Runtime is the version of spr that generated the project.
	Runtime string
	Service project.Service
	Judged  project.Judgement
	Entries []Entry
	Samples edit.Changes
	// Unordered says why the sample service object is not switched to the new version. It is empty if it is switched.
	Unordered string
	// Forecast is empty if Uncompared says why From could not be read.
	Forecast   runtime.Forecast
	Uncompared error

	answers project.Answers
	// folder is where the files of Service are written, if any are.
	folder string
}

// Prepare plans the addition, and writes nothing.
func Prepare(ctx context.Context, r Request) (*Plan, error) {
	if err := project.CheckVersion(r.Version); err != nil {
		return nil, fmt.Errorf("%w; give a name such as 2.0.0, and the files with --manifests or --chart", err)
	}
	file, state, err := scaffold.ReadState(r.Dir)
	if err != nil {
		return nil, err
	} else if !file.Exists {
		return nil, fmt.Errorf("%s has no %s, so it is not a project of spr; run this in the folder that `spr init` made, or name that with --dir", r.Dir, scaffold.StateFile)
	}
	p := &Plan{Request: r, Runtime: state.Version, answers: state.Answers}
	add := p.addManifests
	switch isChart := state.Answers.Chart != nil; {
	case state.Answers.Migrated:
		return nil, errors.New("the project was migrated, so its own code decides what a version installs; add the version there")
	case isChart && r.Chart == "":
		return nil, errors.New("the project installs a Helm chart; give the new one with --chart")
	case !isChart && r.Manifests == "":
		return nil, errors.New("the project installs manifests; give the new ones with --manifests")
	case isChart:
		add = p.addChart
	}
	if err := state.Check(); err != nil {
		return nil, err
	}
	previous, err := add(ctx)
	if err != nil {
		return nil, err
	}
	return p, p.order(previous)
}

func (p *Plan) site() runtime.Site {
	return runtime.Site{Namespace: p.answers.Namespace, Workload: p.answers.Workload}
}

// accept sets the service as the new version, unless a provider would reject it.
func (p *Plan) accept(ctx context.Context, answers project.Answers, service project.Service) (err error) {
	p.Service = service
	p.Judged, err = service.Judge(ctx, answers)
	return err
}

// choose rejects a version that is already offered, and defaults From to the version before Version, or else the oldest.
func (p *Plan) choose(offered []string, where string) error {
	offered = slices.SortedStableFunc(slices.Values(offered), runtime.CompareVersions)
	// Folder names that differ only in case are the same on macOS and Windows.
	if i := slices.IndexFunc(offered, func(v string) bool { return strings.EqualFold(v, p.Version) }); i >= 0 {
		return fmt.Errorf("version %s is already in %s; choose another name, or remove it there first", offered[i], where)
	}
	if p.From != "" && !slices.Contains(offered, p.From) {
		return fmt.Errorf("version %s is not in %s; give --from one of: %s", p.From, where, strings.Join(offered, ", "))
	}
	if p.From == "" {
		p.From = offered[0]
		for _, version := range offered {
			if runtime.CompareVersions(version, p.Version) <= 0 {
				p.From = version
			}
		}
	}
	return nil
}
