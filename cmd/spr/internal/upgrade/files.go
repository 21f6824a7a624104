package upgrade

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/spr/spr/cmd/spr/internal/edit"
	"github.com/spr/spr/cmd/spr/internal/scaffold"
)

const (
	typesFile    = "api/v1alpha1/types.go"
	deepCopyFile = "api/v1alpha1/zz_generated.deepcopy.go"
)

// authored reports whether a file is the author's once they have edited it.
func authored(name string) bool {
	return name == typesFile || name == deepCopyFile || name == "plan.go" || strings.HasPrefix(name, "manifests/")
}

func (p *Plan) upgradeFiles(ctx context.Context, bases bases, files []scaffold.File) error {
	types, err := edit.Read(p.dir, typesFile)
	if err != nil {
		return err
	}
	ownAPI := !types.Is(bases.of(typesFile).Text) && !slices.ContainsFunc(files, func(f scaffold.File) bool { return f.Path == typesFile && types.Is(f.Data) })

	retired := maps.Clone(bases)
	for _, next := range files {
		delete(retired, next.Path)
		if next.Path == "go.mod" || next.Path == "go.sum" {
			continue
		}
		ours, err := edit.Read(p.dir, next.Path)
		if err == nil {
			err = p.upgradeFile(ctx, ours, bases.of(next.Path), next.Data, ownAPI)
		}
		if err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(retired)) {
		ours, err := edit.Read(p.dir, name)
		switch {
		case err != nil:
			return err
		case ours.Is(retired[name].Text):
			p.Changes.Remove(ours)
			p.note(Removed, name, "")
		case ours.Exists:
			p.note(Kept, name, "no longer generated, but you edited it")
		}
		p.Changes.Remove(retired[name])
	}
	return nil
}

func (p *Plan) upgradeFile(ctx context.Context, ours, base edit.File, next []byte, ownAPI bool) error {
	name, isCRD := ours.Path, path.Dir(ours.Path) == "config/crd"
	switch {
	case ours.Is(next):
	case !base.Exists && ours.Exists:
		p.note(Kept, name, "spr did not generate it")
		return nil // It has no merge base, so later upgrades skip it too.
	case !base.Exists:
		p.Changes.Write(ours, next)
		p.note(Added, name, "")
	case !ours.Exists:
		p.note(Kept, name, "you deleted it, and it stays deleted")
	case base.Is(next):
	case ours.Is(base.Text) && (name != deepCopyFile || !ownAPI):
		p.Changes.Write(ours, next)
		p.note(Updated, name, "")
		p.Generate = p.Generate || isCRD && ownAPI
	case authored(name):
		p.note(Kept, name, "it is yours; "+base.Path+" shows the new template")
		if name == typesFile {
			p.Additions = newMarkers(ours.Text, base.Text, next)
		}
		p.Generate = p.Generate || name == deepCopyFile || len(p.Additions) > 0
	case name == makefileName:
		return p.upgradeMakefile(ctx, ours, base, next)
	default:
		merged, conflicts, err := merge(ctx, ours.Text, base.Text, next)
		p.Generate = p.Generate || isCRD
		switch {
		case err != nil:
			return fmt.Errorf("merging %s: %w", name, err)
		case conflicts && isCRD:
			p.note(Kept, name, "it lacks new fields until you run `make generate`")
		case conflicts:
			p.Changes.Write(ours, merged)
			p.note(Conflict, name, "")
		default:
			p.Changes.Write(ours, merged)
			p.note(Merged, name, "")
		}
	}
	p.Changes.Write(base, next)
	return nil
}

// newMarkers returns the kubebuilder markers that the template has gained and the author's types lack, each with its place.
// New fields need no edit, because the types embed those of the runtime.
func newMarkers(ours, base, next []byte) (additions []string) {
	var markers []string
	for line := range strings.Lines(string(next)) {
		line = strings.TrimSpace(line)
		if strings.HasPrefix(line, "// +kubebuilder:") && !bytes.Contains(base, []byte(line)) && !bytes.Contains(ours, []byte(line)) {
			markers = append(markers, line)
		} else if strings.HasPrefix(line, "type ") && len(markers) > 0 {
			additions = append(append(additions, "Above `"+line+"`, among the other markers:"), markers...)
			markers = nil
		}
	}
	return additions
}
