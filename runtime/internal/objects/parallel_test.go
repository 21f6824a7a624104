package objects

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestBatches(t *testing.T) {
	waves := map[rune]Wave{'b': WaveBase, 't': WaveBase, 'w': WaveWorkload, 'c': WaveCustom}
	// Each letter is an object of that wave, and t is the Secret with a ServiceAccount's token.
	for plan, want := range map[string]string{"": "", "b": "b", "bbww": "bb ww", "wccc": "w c c c", "bbtb": "bb tb", "bwb": "b w b"} {
		var objs []Object
		for _, letter := range plan {
			content := &unstructured.Unstructured{Object: map[string]any{}}
			if letter == 't' {
				content.Object["type"] = "kubernetes.io/service-account-token"
			}
			objs = append(objs, Object{Entry: Entry{ID: ID{Name: string(letter)}, Wave: waves[letter]}, Content: content})
		}
		var got string
		for _, batch := range Batches(objs) {
			for _, obj := range batch {
				got += obj.Name
			}
			got += " "
		}
		if strings.TrimSpace(got) != want {
			t.Errorf("the batches of %q are %q, want %q", plan, got, want)
		}
	}
}
