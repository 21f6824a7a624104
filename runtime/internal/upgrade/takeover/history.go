package takeover

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
)

// This file reads Helm's storage, as its drivers "secret" and "configmap" write it. A provider
// with no chart does not link Helm.

// maxRevision is the most that one revision may unpack to, in bytes.
const maxRevision = 64 << 20

// history is the revisions of one release, oldest first.
type history struct {
	record.History
	revisions []metav1.PartialObjectMetadata
}

// revision is what we need of Helm's type Release.
type revision struct {
	Namespace string `json:"namespace"`
	Version   int    `json:"version"`
	Info      struct {
		Status string `json:"status"`
	} `json:"info"`
	Chart struct {
		Metadata struct {
			Version      string     `json:"version"`
			Dependencies []struct{} `json:"dependencies"`
		} `json:"metadata"`
		Files []struct {
			Name string `json:"name"`
			Data []byte `json:"data"`
		} `json:"files"`
	} `json:"chart"`
	// Values are those that were given, without the chart's defaults.
	Values   json.RawMessage `json:"config"`
	Manifest string          `json:"manifest"`
}

// histories finds those of the releases with that name, or with none those of all. Flux may keep
// a history outside the namespace of its release.
func histories(ctx context.Context, cluster client.Reader, name string) ([]history, error) {
	selector := client.MatchingLabels{"owner": "helm"}
	if len(validation.IsValidLabelValue(name)) > 0 {
		return nil, nil
	} else if name != "" {
		selector["name"] = name
	}
	var all []history
	for _, kind := range []string{"Secret", "ConfigMap"} {
		list := kube.MetadataList(corev1.SchemeGroupVersion.WithKind(kind))
		if err := cluster.List(ctx, list, selector); err != nil {
			return nil, fmt.Errorf("listing Helm's releases: %w", err)
		}
		slices.SortFunc(list.Items, func(a, b metav1.PartialObjectMetadata) int {
			return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Labels["name"], b.Labels["name"]), cmp.Compare(number(a), number(b)))
		})
		for _, item := range list.Items {
			of := record.History{Kind: kind, Namespace: item.Namespace, Release: item.Labels["name"]}
			if item.Name != fmt.Sprintf("sh.helm.release.v1.%s.v%d", of.Release, number(item)) {
				continue
			}
			if len(all) == 0 || all[len(all)-1].History != of {
				all = append(all, history{History: of})
			}
			item.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind(kind))
			all[len(all)-1].revisions = append(all[len(all)-1].revisions, item)
		}
	}
	return all, nil
}

func number(stored metav1.PartialObjectMetadata) int {
	n, _ := strconv.Atoi(stored.Labels["version"])
	return n
}

// maxUnsettled is how many revisions are read, which is as many as Helm keeps by default.
const maxUnsettled = 10

// current returns the revisions that may have objects in the cluster, newest first: an upgrade
// that failed has removed none of those before it.
func (h history) current() []metav1.PartialObjectMetadata {
	var current []metav1.PartialObjectMetadata
	for _, stored := range slices.Backward(h.revisions) {
		current = append(current, stored)
		if stored.Labels["status"] == "deployed" || len(current) == maxUnsettled {
			break
		}
	}
	return current
}

// unreadable is the error for a revision's content.
type unreadable struct{ error }

func read(ctx context.Context, cluster client.Reader, stored metav1.PartialObjectMetadata) (revision, error) {
	live := kube.Untyped(stored.GroupVersionKind())
	if err := cluster.Get(ctx, client.ObjectKeyFromObject(&stored), live); err != nil {
		return revision{}, err
	}
	r, err := decode(live)
	if err != nil {
		return r, unreadable{fmt.Errorf("the %s %s is no Helm release that can be read: %w", stored.Kind, client.ObjectKeyFromObject(&stored), err)}
	}
	return r, nil
}

func decode(stored *unstructured.Unstructured) (r revision, err error) {
	encoded, _, _ := unstructured.NestedString(stored.Object, "data", "release")
	packed := base64.NewDecoder(base64.StdEncoding, bytes.NewBufferString(encoded))
	if stored.GetKind() == "Secret" {
		packed = base64.NewDecoder(base64.StdEncoding, packed)
	}
	plain, err := gzip.NewReader(packed)
	if err != nil {
		return r, err
	}
	data, err := io.ReadAll(io.LimitReader(plain, maxRevision+1))
	if err != nil {
		return r, err
	} else if len(data) > maxRevision {
		return r, fmt.Errorf("it is past the limit of %d MiB", maxRevision>>20)
	}
	return r, json.Unmarshal(data, &r)
}
