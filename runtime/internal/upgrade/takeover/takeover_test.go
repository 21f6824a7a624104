package takeover

import (
	"slices"
	"testing"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/record"
)

func TestDoubtful(t *testing.T) {
	type entries = []objects.Entry
	entry := func(name string, wave objects.Wave) objects.Entry {
		return objects.Entry{ID: objects.ID{Kind: string(wave), Name: name}, Wave: wave}
	}
	crd, server, settings := entry("notes", objects.WaveCRD), entry("server", objects.WaveWorkload), entry("settings", objects.WaveBase)
	cache, database := entry("cache", objects.WaveWorkload), entry("database", objects.WaveCustom)
	kept := database
	kept.Keep = true
	for name, c := range map[string]struct {
		composite             bool
		shared, surplus, want entries
	}{
		"a part of the service is pruned":                          {false, entries{server}, entries{cache, settings}, nil},
		"a subchart's workload may be the tenant's":                {true, entries{server}, entries{cache, settings}, entries{cache}},
		"a release with no workload in common may be the tenant's": {false, entries{crd}, entries{cache}, entries{cache}},
		"CRDs in common say nothing about the rest":                {false, entries{crd, crd}, entries{settings}, entries{settings}},
		"a chart of CRDs may have one more":                        {false, entries{crd, crd}, entries{crd}, nil},
		"another operator's resource may hold data":                {false, entries{server}, entries{database, settings}, entries{database}},
		"all that is at stake is named":                            {true, entries{server}, entries{database, cache}, entries{cache, database}},
		"a resource that is kept is in no danger":                  {false, entries{server}, entries{kept}, nil},
	} {
		if got := doubtful(Release{composite: c.composite}, c.shared, c.surplus); !slices.Equal(ids(got), ids(c.want)) {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func ids(entries []objects.Entry) (all []objects.ID) {
	for _, e := range entries {
		all = append(all, e.ID)
	}
	return all
}

// A release under other names than the plan's is found only through its HelmRelease.
func TestAHistoryStaysRecordedAfterItsHelmReleaseIsDeleted(t *testing.T) {
	rec, history := &record.Record{}, record.History{Kind: "Secret", Namespace: "shop", Release: "shop"}
	found := Installation{Releases: []Release{{history: history}}, HelmReleases: []record.HelmRelease{{Name: "shop"}}}
	for _, survey := range []Installation{found, found, {}} {
		survey.Enter(rec)
	}
	if got := rec.TakeOver; len(got.HelmReleases) > 0 || !slices.Equal(got.Histories, []record.History{history}) {
		t.Errorf("got %+v, want the history alone", got)
	}
}
