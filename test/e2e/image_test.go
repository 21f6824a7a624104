package e2e

import (
	"archive/tar"
	"bytes"
	"crypto/x509"
	"debug/elf"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// expectLocalImage checks the archive of `make image`, and that the Dockerfile, which an
// author may take over, still describes the same.
func (f folder) expectLocalImage(image string) {
	GinkgoHelper()
	tag, err := name.NewTag(image)
	Expect(err).NotTo(HaveOccurred())
	built, err := tarball.ImageFromPath(f.path("bin/image.tar"), &tag)
	Expect(err).NotTo(HaveOccurred())
	binary := expectProvider(built, runtime.GOARCH)
	Expect(bytes.Equal(f.buildDockerfile(tag.TagStr()), binary)).To(BeTrue(), "the Dockerfile builds another binary than `make image`")
}

func (r *registry) expectProviderImage(image, source string) {
	GinkgoHelper()
	for _, arch := range []string{"amd64", "arm64"} {
		pulled, err := remote.Image(reference(image), append(r.access(), remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))...)
		Expect(err).NotTo(HaveOccurred())
		expectProvider(pulled, arch)
		Expect(pulled.ConfigFile()).To(HaveField("Config.Labels", HaveKeyWithValue("org.opencontainers.image.source", source)))
	}
}

// spareOtherArchitectures makes the project an empty program on all but this machine's, since
// to compile Kubernetes' libraries again takes minutes.
func (f folder) spareOtherArchitectures() {
	GinkgoHelper()
	for _, file := range strings.Fields(f.run("env", "GOWORK=off", "go", "list", "-f", `{{join .GoFiles " "}}`, ".")) {
		f.write(file, "//go:build "+runtime.GOARCH+"\n\n"+f.read(file))
	}
	f.write("empty.go", "//go:build !"+runtime.GOARCH+"\n\npackage main\n\nfunc main() {}\n")
	f.commit()
}

// expectProvider returns the image's binary.
func expectProvider(image v1.Image, arch string) []byte {
	GinkgoHelper()
	Expect(image.ConfigFile()).To(And(HaveField("OS", "linux"), HaveField("Architecture", arch),
		HaveField("Config.User", "65532:65532"), HaveField("Config.Entrypoint", []string{"/provider"})))
	content := mutate.Extract(image)
	defer content.Close()
	files := map[string][]byte{}
	for archive := tar.NewReader(content); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		Expect(err).NotTo(HaveOccurred())
		Expect(header.Mode&0o004).NotTo(BeZero(), "user 65532 cannot read %s", header.Name)
		files[header.Name], err = io.ReadAll(archive)
		Expect(err).NotTo(HaveOccurred())
	}
	Expect(x509.NewCertPool().AppendCertsFromPEM(files["etc/ssl/certs/ca-certificates.crt"])).To(BeTrue(), "the image has no CA certificates")
	binary, err := elf.NewFile(bytes.NewReader(files["provider"]))
	Expect(err).NotTo(HaveOccurred())
	Expect(binary.Machine).To(Equal(map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64}[arch]))
	Expect(binary.Section(".interp")).To(BeNil(), "the image has no loader")
	return files["provider"]
}

// buildDockerfile carries out the first stage in an empty folder, with only the files that
// Docker would send, and returns the binary.
func (f folder) buildDockerfile(version string) []byte {
	GinkgoHelper()
	stages := strings.Split(f.read("Dockerfile"), "\nFROM ")
	Expect(stages).To(HaveLen(2))
	Expect(stages[1]).To(ContainSubstring("COPY --from=build /provider /provider\nUSER 65532:65532\nENTRYPOINT [\"/provider\"]"))

	stage, output := folder(GinkgoT().TempDir()), folder(GinkgoT().TempDir())
	for line := range strings.Lines(stages[0]) {
		switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
		case "COPY":
			words := strings.Fields(rest)
			for _, source := range words[:len(words)-1] {
				f.copyContext(path.Clean(source), stage, words[len(words)-1])
			}
		case "RUN":
			stage.run("env", "TARGETOS=linux", "TARGETARCH="+runtime.GOARCH, "VERSION="+version, "OUTPUT="+output.path("provider"), "sh", "-ec", strings.ReplaceAll(rest, " /provider", ` "$OUTPUT"`))
		default:
			Expect(instruction).To(BeElementOf("FROM", "WORKDIR", "ARG", "#", ""))
		}
	}
	Expect(stage.path(".git")).NotTo(BeAnExistingFile())
	return []byte(output.read("provider"))
}

// copyContext is COPY: a file goes into the target, and so does the content of a folder.
func (f folder) copyContext(source string, stage folder, target string) {
	GinkgoHelper()
	patterns, err := ignorefile.ReadAll(strings.NewReader(f.read(".dockerignore")))
	Expect(err).NotTo(HaveOccurred())
	Expect(fs.WalkDir(os.DirFS(string(f)), source, func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		ignored, err := patternmatcher.MatchesOrParentMatches(name, patterns)
		if !ignored {
			stage.write(path.Join(target, strings.TrimPrefix(name, source+"/")), f.read(name))
		}
		return err
	})).To(Succeed())
}
