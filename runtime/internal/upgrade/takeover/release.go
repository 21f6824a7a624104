package takeover

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/spr/spr/runtime/internal/objects"
	"github.com/spr/spr/runtime/internal/objects/kube"
	"github.com/spr/spr/runtime/internal/record"
	"github.com/spr/spr/runtime/manifest"
)

type Release struct {
	types.NamespacedName
	Revision     int
	ChartVersion string
	// Values are the values that it was given, as JSON, or nil.
	Values json.RawMessage
	// Rendered are the objects as the chart rendered them, without hooks.
	Rendered []client.Object

	history record.History
	status  string
	// objects identifies the objects of Rendered, with their namespaces resolved.
	objects []objects.Entry
	// normalized are those objects in the form that a plan's have.
	normalized []objects.Object
	// composite is set for a chart with subcharts. The service may be just one of them.
	composite bool
	chart     string
}

func (r Release) String() string { return "the Helm release " + r.NamespacedName.String() }

// busy reports whether a Helm command is working on the release, or crashed while it did.
func (r Release) busy() bool {
	return strings.HasPrefix(r.status, "pending-") || r.status == "uninstalling"
}

func (r Release) has(id objects.ID) bool {
	return slices.ContainsFunc(r.objects, func(e objects.Entry) bool { return e.ID == id })
}

// findReleases returns the releases that wanted accepts. If key has a name, only releases of that name are read. An
// unreadable history is skipped, unless it may belong to key.
func findReleases(ctx context.Context, cluster client.Client, key types.NamespacedName, wanted func(Release) bool) ([]Release, error) {
	all, err := histories(ctx, cluster, key.Name)
	if err != nil {
		return nil, err
	}
	var found []Release
	for _, h := range all {
		release, err := load(ctx, cluster, h)
		switch {
		case errors.As(err, new(unreadable)) && h.Namespace != key.Namespace && (key.Name == "" || release.NamespacedName != key), apierrors.IsNotFound(err):
		case err != nil:
			return nil, err
		case wanted(release):
			found = append(found, release)
		}
	}
	return found, nil
}

func load(ctx context.Context, cluster client.Client, h history) (Release, error) {
	release := Release{history: h.History}
	for i, stored := range h.current() {
		r, err := read(ctx, cluster, stored)
		if err != nil {
			return release, err
		}
		if i == 0 {
			release.NamespacedName = types.NamespacedName{Namespace: r.Namespace, Name: h.Release}
			release.Revision, release.status = r.Version, r.Info.Status
			release.chart, release.ChartVersion = r.Chart.Metadata.Name, r.Chart.Metadata.Version
			if r.hasValues() {
				release.Values = r.Values
			}
		}
		release.composite = release.composite || len(r.Chart.Metadata.Dependencies) > 0 || strings.Contains(r.Manifest, "/charts/")
		for _, file := range r.files() {
			if err := release.add(file, cluster); err != nil {
				return release, unreadable{fmt.Errorf("reading %s: %w", release, err)}
			}
		}
	}
	return release, nil
}

func (r revision) hasValues() bool { return len(r.Values) > len("null") }

// files returns the manifest and the chart's crds/. Helm does not store the crds/ of subcharts.
func (r revision) files() []manifest.File {
	files := []manifest.File{{Name: fmt.Sprint("revision ", r.Version), Data: []byte(r.Manifest)}}
	for _, file := range r.Chart.Files {
		if strings.HasPrefix(file.Name, "crds/") && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(file.Name))) {
			files = append(files, manifest.File{Name: file.Name, Data: file.Data})
		}
	}
	return files
}

func (r *Release) add(file manifest.File, cluster client.Client) error {
	rendered, err := manifest.Parse(file)
	if err != nil {
		return err
	}
	for _, obj := range rendered {
		placed, err := objects.Resolve([]objects.DesiredObject{{Object: obj, Namespace: r.Namespace}}, cluster.Scheme(), cluster.RESTMapper())
		if err != nil {
			return err
		}
		if !r.has(placed[0].ID) {
			objects.EraseOrigin(obj)
			r.Rendered, r.objects = append(r.Rendered, obj), append(r.objects, placed[0].Entry)
			r.normalized = append(r.normalized, placed[0])
		}
	}
	return nil
}

// This file decodes what Helm's storage drivers "secret" and "configmap" write, so that a provider need not link Helm.

// maxRevision limits the unpacked size of one revision, in bytes.
const maxRevision = 64 << 20

// history is the revisions of one release, oldest first.
type history struct {
	record.History
	revisions []metav1.PartialObjectMetadata
}

// revision has the fields that we need from Helm's type Release.
type revision struct {
	Namespace string `json:"namespace"`
	Version   int    `json:"version"`
	Info      struct {
		Status string `json:"status"`
	} `json:"info"`
	Chart struct {
		Metadata struct {
			Name         string     `json:"name"`
			Version      string     `json:"version"`
			Dependencies []struct{} `json:"dependencies"`
		} `json:"metadata"`
		Files []struct {
			Name string `json:"name"`
			Data []byte `json:"data"`
		} `json:"files"`
	} `json:"chart"`
	// Values are the user's values, without the chart's defaults.
	Values   json.RawMessage `json:"config"`
	Manifest string          `json:"manifest"`
}

// histories returns the histories of the releases with that name, or of all releases if name is empty. It searches all
// namespaces, because Flux may store a history outside the namespace of its release.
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

// maxUnsettled limits how many revisions are read. Helm keeps this many by default.
const maxUnsettled = 10

// current returns the revisions that may have objects in the cluster, newest first. A failed upgrade leaves older objects
// behind.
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

// unreadable is the error for a revision that cannot be decoded.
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
