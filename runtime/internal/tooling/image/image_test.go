package image

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

const dockerfile = "FROM scratch\nUSER 65532\n"

// newProject fakes the go and docker commands. The fake docker logs its arguments, and exits with the given status.
func newProject(t *testing.T, dockerStatus string, files map[string]string) (Project, *strings.Builder) {
	dir, log := t.TempDir(), &strings.Builder{}
	files["tools/go"] = "#!/bin/sh\necho $GOARCH >\"$6\""
	files["tools/docker"] = "#!/bin/sh\necho docker \"$@\"; exit " + dockerStatus
	for name, content := range files {
		NewWithT(t).Expect(os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)).To(Succeed())
		NewWithT(t).Expect(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o700)).To(Succeed())
	}
	t.Setenv("PATH", filepath.Join(dir, "tools"))
	t.Setenv("DOCKER_DEFAULT_PLATFORM", "linux/arm64")
	return Project{Dir: dir, Log: log}, log
}

func TestOnlyAnEditedDockerfileIsBuiltWithDocker(t *testing.T) {
	const built, handedOn = "Building for linux/arm64\ndocker load --input bin/image.tar\n", "builds the image.\ndocker build --build-arg VERSION=1 -t r.io/shop:1 .\n"
	for name, c := range map[string]struct {
		files map[string]string
		want  string
	}{
		"unedited":         {map[string]string{generatedDockerfile: dockerfile, "Dockerfile": dockerfile}, built},
		"saved on Windows": {map[string]string{generatedDockerfile: dockerfile, "Dockerfile": "\ufeffFROM scratch\r\nUSER 65532"}, built},
		"deleted":          {map[string]string{generatedDockerfile: dockerfile}, built},
		"edited":           {map[string]string{generatedDockerfile: dockerfile, "Dockerfile": dockerfile + "COPY a b\n"}, handedOn},
		"of unknown make":  {map[string]string{"Dockerfile": dockerfile}, handedOn},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			p, log := newProject(t, "0", c.files)
			g.Expect(p.Local(t.Context(), "r.io/shop:1")).To(Succeed())
			g.Expect(log.String()).To(HaveSuffix(c.want))
		})
	}
}

func TestWithNoDaemonTheImageIsAnArchive(t *testing.T) {
	g := NewWithT(t)
	p, log := newProject(t, "1", map[string]string{})
	g.Expect(p.Local(t.Context(), "r.io/shop:1")).To(Succeed())
	g.Expect(log.String()).To(HaveSuffix("r.io/shop:1 is in bin/image.tar alone.\n"))
	g.Expect(filepath.Join(p.Dir, archiveFile)).To(BeARegularFile())
	g.Expect(p.Local(t.Context(), "https://r.io/Shop:1")).To(MatchError(ContainSubstring("Set REGISTRY or IMAGE")))
}

func TestAnEditedDockerfileIsNeverIgnored(t *testing.T) {
	g := NewWithT(t)
	p, log := newProject(t, "1", map[string]string{generatedDockerfile: dockerfile, "Dockerfile": "FROM alpine"})
	g.Expect(p.Push(t.Context(), "http://r.io/shop:1", "https://r.io/src")).To(MatchError(ContainSubstring("An edited one needs Docker")))
	g.Expect(log.String()).To(HaveSuffix("docker buildx build --platform linux/amd64,linux/arm64 --label org.opencontainers.image.source=https://r.io/src --build-arg VERSION=1 --push -t r.io/shop:1 .\n"))
}
