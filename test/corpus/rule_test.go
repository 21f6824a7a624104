package main

import (
	"errors"
	"slices"
	"testing"

	"github.com/spr/spr/runtime/api"
)

func TestTheRule(t *testing.T) {
	failure, blocked := errors.New("refused"), notReadyError{api.ReasonUserResourcesPresent, "1 Note"}
	notInstalled := outcome{install: failure, upgrade: errNotRun, remove: errNotRun}
	lossy, dropping := outcome{lostData: []string{"persistentvolumeclaims/data"}}, outcome{droppedSecrets: []string{"login/password"}}
	for name, c := range map[string]struct {
		helm, spr outcome
		want      []string
	}{
		"both succeed":                    {},
		"only Helm fails":                 {helm: notInstalled},
		"both fail":                       {helm: notInstalled, spr: notInstalled},
		"only spr fails to install":       {spr: notInstalled, want: []string{"the install failed: refused"}},
		"only spr fails to upgrade":       {spr: outcome{upgrade: failure}, want: []string{"the upgrade failed: refused"}},
		"spr blocks a real loss":          {helm: lossy, spr: outcome{upgrade: blocked}},
		"a loss excuses no failure":       {helm: lossy, spr: outcome{upgrade: failure}, want: []string{"the upgrade failed: refused"}},
		"spr blocks a harmless upgrade":   {spr: outcome{upgrade: blocked}, want: []string{"the upgrade failed: UserResourcesPresent: 1 Note"}},
		"spr blocks the deletion":         {spr: outcome{remove: blocked}, want: []string{"the deletion failed: UserResourcesPresent: 1 Note"}},
		"the chart drops a Secret":        {helm: dropping, spr: dropping},
		"only spr drops a Secret's value": {spr: dropping, want: []string{"the upgrade dropped Secret values: login/password"}},
	} {
		if got := (comparison{helm: c.helm, spr: c.spr}).violations(); !slices.Equal(got, c.want) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
