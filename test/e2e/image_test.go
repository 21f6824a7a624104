package e2e

import (
	"debug/elf"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
)

// expectImageBuilds carries out the Dockerfile's first stage for each architecture, in
// an empty folder, with only the files that Docker would send.
func (f folder) expectImageBuilds() {
	GinkgoHelper()
	stages := strings.Split(f.read("Dockerfile"), "\nFROM ")
	Expect(stages).To(HaveLen(2))
	Expect(stages[1]).To(ContainSubstring("COPY --from=build /provider /provider\nUSER 65532:65532\nENTRYPOINT [\"/provider\"]"))

	for arch, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
		By("compiling the image's binary for " + arch)
		stage, output := folder(GinkgoT().TempDir()), folder(GinkgoT().TempDir()).path("provider")
		for line := range strings.Lines(stages[0]) {
			switch instruction, rest, _ := strings.Cut(strings.TrimSpace(line), " "); instruction {
			case "COPY":
				words := strings.Fields(rest)
				for _, source := range words[:len(words)-1] {
					f.copyContext(path.Clean(source), stage, words[len(words)-1])
				}
			case "RUN":
				stage.run("env", "TARGETOS=linux", "TARGETARCH="+arch, "OUTPUT="+output, "sh", "-ec", strings.ReplaceAll(rest, " /provider", ` "$OUTPUT"`))
			default:
				Expect(instruction).To(BeElementOf("FROM", "WORKDIR", "ARG", "#", ""))
			}
		}
		Expect(stage.path(".git")).NotTo(BeAnExistingFile())
		binary, err := elf.Open(output)
		Expect(err).NotTo(HaveOccurred())
		Expect(binary.Machine).To(Equal(machine))
		Expect(binary.Section(".interp")).To(BeNil(), "the image has no loader")
		Expect(binary.Close()).To(Succeed())
	}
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
