package inventory

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// formatOne is a record as format 1 stores it. Later releases must read it whole.
const formatOne = `{"format":1,"uid":"u","stage":"Workloads","started":true,"lost":true,"fence":true,"unfenced":true,"forced":true,` +
	`"entries":[{"location":"ControlPlane","group":"apps","kind":"Deployment","namespace":"n","name":"d","version":"v1",` +
	`"wave":"Workload","keep":true,"dropped":true,"tokenFor":"n/s","fingerprint":"f","established":true}]}`

func TestAStoredRecordIsReadWhole(t *testing.T) {
	want := Record{
		Format: 1, UID: "u", Stage: StageWorkloads, Started: true, Lost: true, Fence: true, Unfenced: true, Forced: true,
		Entries: []Entry{{
			ID:      ID{Location: "ControlPlane", Group: "apps", Kind: "Deployment", Namespace: "n", Name: "d"},
			Version: "v1", Wave: WaveWorkload, Keep: true, Dropped: true, TokenFor: "n/s", Fingerprint: "f", Established: true,
		}},
	}
	var got Record
	if err := json.Unmarshal([]byte(formatOne), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnAttemptOutlastsABriefFailureAndNothingElse(t *testing.T) {
	start := time.Now()
	fail := func(after time.Duration) func(*Record) { return func(r *Record) { r.Interrupt(start.Add(after)) } }
	for name, c := range map[string]struct {
		steps    []func(*Record)
		attempts int
	}{
		"a blocker, on every pass":  {[]func(*Record){(*Record).Restart, (*Record).Restart}, 2},
		"a brief failure":           {[]func(*Record){fail(0), fail(time.Minute)}, 1},
		"a lasting failure":         {[]func(*Record){fail(0), fail(time.Hour), fail(2 * time.Hour)}, 2},
		"a failure, then a blocker": {[]func(*Record){fail(0), (*Record).Restart, (*Record).Restart}, 2},
		"a blocker, then a failure": {[]func(*Record){(*Record).Restart, fail(0), fail(time.Hour)}, 2},
	} {
		record, seen := &Record{Stage: StageFence}, map[types.UID]bool{"": true}
		for _, step := range c.steps {
			step(record)
			seen[record.Attempt] = true
		}
		if len(seen) != c.attempts {
			t.Errorf("%s: %d attempts, want %d", name, len(seen), c.attempts)
		}
	}
}
