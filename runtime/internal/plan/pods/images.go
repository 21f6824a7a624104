package pods

import (
	"strings"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/objects"
)

// Images returns those of an object's pod template, each with its registry.
func Images(obj objects.Object) (images []string) {
	eachImage(obj, func(image string) string {
		images = append(images, qualified(image))
		return image
	})
	return images
}

// eachImage puts the result of change in place of each image: of a container, or of a volume.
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

// mirrored applies the longest of the mirrors that fits. An image that none fits stays as it is written.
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

// qualified is an image as a container runtime reads it: nginx is docker.io/library/nginx.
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
