package e2e

import (
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"
)

func (f folder) freshClone(target string) folder {
	GinkgoHelper()
	f.commit()
	f.run("git", "clone", ".", target)
	return folder(target)
}

// workflowCommands lints a workflow, and returns its steps that run Make.
func (f folder) workflowCommands(name string) (commands []string) {
	GinkgoHelper()
	name = ".github/workflows/" + name
	if _, err := exec.LookPath("actionlint"); err == nil {
		f.run("actionlint", name)
	} else {
		f.run("env", "GOWORK=off", "go", "run", "github.com/rhysd/actionlint/cmd/actionlint@v1.7.12", name)
	}
	var workflow struct {
		Permissions map[string]string
		Jobs        map[string]struct{ Steps []struct{ Uses, Run string } }
	}
	Expect(yaml.Unmarshal([]byte(f.read(name)), &workflow)).To(Succeed())
	Expect(workflow.Permissions).To(Equal(map[string]string{"contents": "read"}))
	for _, job := range slices.Sorted(maps.Keys(workflow.Jobs)) {
		for _, step := range workflow.Jobs[job].Steps {
			Expect(step.Uses).To(MatchRegexp(`^$|@[0-9a-f]{40}$`))
			if strings.HasPrefix(step.Run, "make ") {
				commands = append(commands, step.Run)
			}
		}
	}
	return commands
}

// runner runs steps with no network. Its docker and ocm only write their arguments to a file.
type runner struct{ folder }

func newRunner() runner {
	r := runner{folder(GinkgoT().TempDir())}
	for _, name := range []string{"docker", "ocm"} {
		r.write(name, "#!/bin/sh\necho "+name+` "$@" >>"$CALLS"`+"\n")
		Expect(os.Chmod(r.path(name), 0o700)).To(Succeed())
	}
	r.write("vulnerabilities/index/db.json", "{}")
	r.write("vulnerabilities/index/modules.json", "[]")
	return r
}

// step returns the arguments for env that run a step of project.
func (r runner) step(project folder, command string) []string {
	govulncheck := regexp.MustCompile(`(?m)^GOVULNCHECK \?= (.*)`).FindStringSubmatch(project.read("Makefile"))[1]
	return []string{
		"PATH=" + string(r.folder) + ":" + os.Getenv("PATH"), "CALLS=" + r.path("calls"), "GOVULNCHECK=" + govulncheck + " -db file://" + r.path("vulnerabilities"),
		"HOST=registry.example.com", "RUNNER_TEMP=/no/such/folder",
		"CONTROLPLANE=ignored", "SPR_CONTROLPLANE=ignored", "KUBECONFIG=ignored",
		"GITHUB_REF_NAME=v1.2.3", "GITHUB_SERVER_URL=https://github.com", "GITHUB_REPOSITORY_OWNER=Acme", "GITHUB_REPOSITORY=Acme/My-Provider",
		"bash", "-ec", command,
	}
}

func (f folder) expectCIPasses() {
	GinkgoHelper()
	r, output := newRunner(), ""
	for _, command := range f.workflowCommands("ci.yml") {
		By(command)
		if strings.Contains(command, "CONTROLPLANE=") {
			// kind needs Docker. Without its cluster, the suite must not fall back on another.
			Expect(f.fail("env", r.step(f, command)...)).To(ContainSubstring(`"/no/such/folder/kind" cannot be used`))
			continue
		}
		output += f.run("env", r.step(f, command)...)
	}
	Expect(output).To(MatchRegexp(`(?s)0 issues.*controller-gen.*` + conformant + `.*No pod ran.*No vulnerabilities found`))
	Expect(r.read("calls")).To(Equal("docker build -t example.com/my-provider:dev .\n"))
	Expect(f.run("git", "status", "--porcelain")).To(BeEmpty())

	By("failing once the generated code is out of date")
	f.edit("api/v1alpha1/types.go", "Spec struct {", "Spec struct {\n\tColour string `json:\"colour\"`")
	Expect(f.fail("make", "check-generated")).To(MatchRegexp(`(?s)\+ +colour:.*out of date`))
	Expect(f.fail("env", r.step(f, "make release VERSION=v1.0.0")...)).To(ContainSubstring("Commit everything first"))
	f.run("git", "checkout", ".")
}

func (f folder) expectRelease() {
	GinkgoHelper()
	r := newRunner()
	Expect(f.fail("env", r.step(f, "make release")...)).To(ContainSubstring("Give a version"))
	for _, command := range f.workflowCommands("release.yml") {
		f.run("env", r.step(f, command)...)
	}
	const image = "registry.example.com/acme/my-provider:v1.2.3"
	calls := r.read("calls")
	Expect(calls).To(MatchRegexp(`^docker buildx build --platform linux/amd64,linux/arm64 .*--push -t ` + image + ` \.\nocm add .*\nocm transfer .* registry.example.com/acme/components\n$`))

	By("describing the component with the variables that ocm is given")
	component := os.Expand(f.read("component.yaml"), func(name string) string {
		return regexp.MustCompile(" " + name + `=(\S+)`).FindStringSubmatch(calls)[1]
	})
	Expect(component).To(MatchYAML(`components: [{name: github.com/acme/my-provider.git/v2, version: v1.2.3, provider: {name: my-provider},
  sources: [{name: my-provider, type: blob, version: v1.2.3, access: {type: gitHub, repoUrl: "https://github.com/Acme/My-Provider", commit: "` + strings.TrimSpace(f.run("git", "rev-parse", "HEAD")) + `"}}],
  resources: [{name: my-provider-image, type: ociImage, version: v1.2.3, access: {type: ociArtifact, imageReference: "` + image + `"}}]}]`))
	f.expectImageBuilds()
}

var _ = Describe("spr's own workflow", func() {
	It("is valid, pinned, and builds the archives", func() {
		Expect(folder(checkout).workflowCommands("ci.yml")).To(ConsistOf("make dist"))
	})
})
