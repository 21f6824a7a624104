package pods

import (
	"regexp"
	"slices"
	"strings"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// Images returns the fully qualified images in an object's pod template.
func Images(obj objects.Object) (images []string) {
	eachImage(obj, func(image string) string {
		images = append(images, qualified(image))
		return image
	})
	return images
}

// eachImage replaces each container image and image volume with the result of change.
func eachImage(obj objects.Object, change func(string) string) {
	visit := func(holder fields, key string) {
		if image, _ := holder[key].(string); image != "" {
			holder[key] = change(image)
		}
	}
	spec, _ := templateOf(obj)["spec"].(map[string]any)
	for _, container := range fields(spec).containers() {
		visit(container, "image")
	}
	for _, volume := range fields(spec).items("volumes") {
		source, _ := volume["image"].(map[string]any)
		visit(source, "reference")
	}
}

// mirrored applies the mirror with the longest matching prefix. It returns the image unchanged if none matches.
func mirrored(image string, mirrors []api.ImageMirror) string {
	full, longest := qualified(image), 0
	for _, mirror := range mirrors {
		from := strings.TrimSuffix(mirror.From, "/")
		rest, found := strings.CutPrefix(full, from)
		// After a host, a colon starts a port, and so another registry.
		whole := rest == "" || rest[0] == '/' || strings.Contains(from, "/") && strings.ContainsAny(rest[:1], ":@")
		if found && whole && len(from) > longest {
			image, longest = strings.TrimSuffix(mirror.To, "/")+rest, len(from)
		}
	}
	return image
}

// qualified expands an image name as a container runtime does: nginx becomes docker.io/library/nginx.
func qualified(image string) string {
	host, rest, found := strings.Cut(image, "/")
	switch {
	case !found || !strings.ContainsAny(host, ".:") && host != "localhost":
		rest = image
	case host != "docker.io" && host != "index.docker.io":
		return image
	}
	if !strings.Contains(rest, "/") {
		rest = "library/" + rest
	}
	return "docker.io/" + rest
}

var (
	// word matches the characters of an image's name, tag and digest.
	word = regexp.MustCompile(`[\w][\w.:/@+-]*`)
	// tagged matches an image with a tag or a digest. Without a registry, that also matches a host and its port.
	tagged   = regexp.MustCompile(`^([\w.-]+(:\d+)?/)?[a-z0-9][a-z0-9._/-]*(:\w[\w.-]*|(:\w[\w.-]*)?@sha256:[0-9a-f]{64})$`)
	registry = regexp.MustCompile(`^[\w-]+(\.[\w-]+)+(:\d+)?/`)
)

// repository returns the qualified name of an image without its tag and digest.
func repository(image string) string {
	image, _, _ = strings.Cut(qualified(image), "@")
	if i := strings.LastIndex(image, ":"); i > strings.LastIndex(image, "/") {
		return image[:i]
	}
	return image
}

func isDeclared(image string, declared []string) bool {
	// A bare word such as nginx is more often a name or a label than an image.
	return strings.ContainsAny(image, ":/") && slices.ContainsFunc(declared, func(name string) bool { return repository(name) == repository(image) })
}

// MirrorDeclared applies the mirrors wherever an object names a declared image, such as in an argument, a ConfigMap or a
// custom resource. It returns those images as they were, and any that is declared with a tag.
func MirrorDeclared(objs []objects.Object, declared []string, mirrors []api.ImageMirror) (images []string) {
	for _, name := range declared {
		if qualified(name) != repository(name) {
			images = append(images, qualified(name))
		}
	}
	var visit func(node any) any
	visit = func(node any) any {
		switch node := node.(type) {
		case string:
			return word.ReplaceAllStringFunc(node, func(image string) string {
				if !isDeclared(image, declared) {
					return image
				} else if qualified(image) != repository(image) {
					images = append(images, qualified(image))
				}
				return mirrored(image, mirrors)
			})
		case []any:
			for i := range node {
				node[i] = visit(node[i])
			}
		case map[string]any:
			for name, child := range node {
				if name != "labels" && name != "selector" { // They may not be changed, or hold such text.
					node[name] = visit(child)
				}
			}
		}
		return node
	}
	for _, obj := range objs {
		if len(declared) > 0 && !obj.IsCRD() && obj.Kind != "Secret" {
			visit(obj.Content.Object)
		}
	}
	return images
}

// UndeclaredImages describes each argument or variable of a container that looks like an image, and is not declared.
func UndeclaredImages(objs []objects.Object, declared []string) (found []string) {
	for _, obj := range objs {
		if templateOf(obj) == nil {
			continue
		}
		spec := specOf(obj)
		for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
			settings := slices.Concat(container.Command, container.Args)
			for _, env := range container.Env {
				settings = append(settings, env.Name+"="+env.Value)
			}
			for _, setting := range settings {
				name, value, named := strings.Cut(setting, "=")
				if !named {
					name, value = "", setting
				}
				if tagged.MatchString(value) && (registry.MatchString(value) || strings.Contains(strings.ToLower(name), "image")) && !isDeclared(value, declared) {
					found = append(found, value+", in "+obj.ID.String())
				}
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}
