package e2e

import (
	"fmt"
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

// runner runs steps with no network but a registry on loopback, to which it is logged in. Its docker
// only writes its arguments to a file. So does its ocm, unless the real one is on the PATH.
type runner struct {
	folder
	registry *registry
	realOCM  bool
}

const ocmStandIn = `case "$*" in
*--help) echo '  -c, --create  (re)create archive' ;;
add*) cp "$7" "$CALLS.constructor" ;;
esac`

func newRunner() runner {
	r := runner{folder: folder(GinkgoT().TempDir()), registry: startRegistry()}
	r.program("docker", "")
	r.program("ocm", ocmStandIn)
	if ocm, err := exec.LookPath("ocm"); err == nil {
		// Our registry is no proxy, so a request for any other host fails.
		r.program("ocm", fmt.Sprintf(`HOME=%q HTTPS_PROXY=%[2]s HTTP_PROXY=%[2]s NO_PROXY= no_proxy= exec %q "$@"`, r.folder, r.registry.server.URL, ocm))
		r.realOCM = true
	}
	r.write("ca.crt", r.registry.authority())
	r.write("config.json", r.registry.login(registryPassword))
	r.write("vulnerabilities/index/db.json", "{}")
	r.write("vulnerabilities/index/modules.json", "[]")
	return r
}

func (r runner) program(name, script string) {
	r.write(name, "#!/bin/sh\necho "+name+` "$@" >>"$CALLS"`+"\n"+script+"\n")
	Expect(os.Chmod(r.path(name), 0o700)).To(Succeed())
}

// step returns the arguments for env that run a step of project.
func (r runner) step(project folder, command string) []string {
	govulncheck := regexp.MustCompile(`(?m)^GOVULNCHECK \?= (.*)`).FindStringSubmatch(project.read("Makefile"))[1]
	return []string{
		"PATH=" + string(r.folder) + ":" + os.Getenv("PATH"), "CALLS=" + r.path("calls"), "GOVULNCHECK=" + govulncheck + " -db file://" + r.path("vulnerabilities"),
		"HOST=" + r.registry.host, "DOCKER_CONFIG=" + string(r.folder), "DOCKER_DEFAULT_PLATFORM=", "RUNNER_TEMP=/no/such/folder",
		"CONTROLPLANE=ignored", "SPR_CONTROLPLANE=ignored", "KUBECONFIG=ignored",
		"GITHUB_REF_NAME=v1.2.3", "GITHUB_SERVER_URL=https://github.com", "GITHUB_REPOSITORY_OWNER=Acme", "GITHUB_REPOSITORY=Acme/My-Provider",
		"bash", "-ec", command,
	}
}

// trusting is step for a command that reaches the registry.
func (r runner) trusting(project folder, command string) []string {
	return append([]string{"SSL_CERT_FILE=" + r.path("ca.crt")}, r.step(project, command)...)
}

func (f folder) expectCIPasses() {
	GinkgoHelper()
	r, output := newRunner(), ""
	for _, command := range f.workflowCommands("ci.yml") {
		if command == "make lint" {
			continue // It has its own spec.
		}
		By(command)
		if strings.Contains(command, "CONTROLPLANE=") {
			// kind needs Docker. Without its cluster, the suite must not fall back on another.
			Expect(f.fail("env", r.step(f, command)...)).To(ContainSubstring(`"/no/such/folder/kind" cannot be used`))
			continue
		}
		output += f.run("env", r.step(f, command)...)
	}
	Expect(output).To(MatchRegexp(`(?s)controller-gen.*` + conformant + `.*No pod ran.*No vulnerabilities found`))
	Expect(r.read("calls")).To(Equal("docker version\ndocker load --input bin/image.tar\n"))
	f.expectLocalImage("example.com/my-provider:dev")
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
	commands := f.workflowCommands("release.yml")
	Expect(commands).To(HaveLen(1))
	Expect(f.run("env", r.trusting(f, commands[0])...)).To(ContainSubstring("leaves out example.com/notes:v1"))
	Expect(f.run("git", "status", "--porcelain")).To(BeEmpty())
	image, components := r.registry.host+"/acme/my-provider:v1.2.3", r.registry.host+"/acme/components"
	calls := r.read("calls")
	Expect(calls).To(MatchRegexp(`^ocm .*--help\nocm add .*\nocm transfer .* ` + components + `\n$`))
	r.registry.expectProviderImage(image, "https://github.com/Acme/My-Provider")

	const name = "github.com/acme/my-provider.git/v2"
	var got component
	if r.realOCM {
		got = r.component(f, components+"//"+name+":v1.2.3")
	} else {
		AddReportEntry("ocm is not on the PATH, so the release ran with a stand-in for it, and no transfer is tried")
		var constructor struct{ Components []component }
		Expect(yaml.Unmarshal([]byte(os.Expand(r.read("calls.constructor"), func(name string) string {
			return regexp.MustCompile(" " + name + `=(\S+)`).FindStringSubmatch(calls)[1]
		})), &constructor)).To(Succeed())
		Expect(constructor.Components).To(HaveLen(1))
		got = constructor.Components[0]
	}
	Expect(got).To(Equal(component{
		Name: name, Version: "v1.2.3",
		Sources: []element{{Name: "my-provider", Type: "blob", Version: "v1.2.3", Access: access{
			Type: "gitHub", RepoURL: "https://github.com/Acme/My-Provider", Commit: strings.TrimSpace(f.run("git", "rev-parse", "HEAD")),
		}}},
		Resources: []element{{Name: "my-provider-image", Type: "ociImage", Version: "v1.2.3", Access: access{Type: "ociArtifact", ImageReference: image}}},
	}))
}

var _ = Describe("spr's own workflow", func() {
	It("is valid, pinned, and builds the archives", func() {
		Expect(folder(checkout).workflowCommands("ci.yml")).To(ConsistOf("make dist"))
	})

	It("has a job for every part of .ci/run", func() {
		var workflow struct {
			Jobs map[string]struct {
				Strategy struct{ Matrix struct{ Part []string } }
			}
		}
		Expect(yaml.Unmarshal([]byte(folder(checkout).read(".github/workflows/ci.yml")), &workflow)).To(Succeed())
		_, parts, _ := strings.Cut(folder(checkout).fail(".ci/run", "no-such-part"), "The parts are:")
		Expect(append(workflow.Jobs["check"].Strategy.Matrix.Part, "test-pods")).To(ConsistOf(strings.Fields(parts)))
		Expect(folder(checkout).read(".github/workflows/ci.yml")).To(ContainSubstring("run: .ci/run test-pods\n"))
	})
})
