package inventory

import (
	"encoding/json"
	"reflect"
	"testing"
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
