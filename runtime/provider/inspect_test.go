package provider

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/internal/controller/inspection"
)

func (w *world) inspect(args ...string) (string, error) {
	var out strings.Builder
	env := w.environment()
	env.Stdout = &out
	err := w.provider.Execute(ctx, env, append([]string{"inspect"}, args...)...)
	return out.String(), err
}

// The command finds the provider's name by its only ProviderConfig, so each spec has an API group of its own.
var _ = Describe("The command inspect", Label("inspect"), func() {
	It("explains a blocked deletion, writes nothing, shows no secret, and gives commands that work", func() {
		w, log := newSeparateWorld(), gbytes.NewBuffer()
		w.log = log
		w.onWorkloadCluster().withPassword().blocked().stop()
		w.net.forget()

		printed, err := w.inspect(w.key.String())
		Expect(err).NotTo(HaveOccurred())
		Expect(printed).To(MatchRegexp(`(?s)Phase: +Terminating.*UserResourcesPresent.*Applied version: +1\n.*Blocked by: +1 Note \(default/mine\)`))
		encoded, err := w.inspect(w.key.String(), "-o", "json", "--provider-name", w.id)
		Expect(err).NotTo(HaveOccurred())
		Expect(w.net.seen(request.writes)).To(BeEmpty())
		Expect(printed + encoded).NotTo(Or(ContainSubstring(w.password()), ContainSubstring("eyJ")))

		var report inspection.Report
		Expect(json.Unmarshal([]byte(encoded), &report)).To(Succeed())
		Expect(report).To(And(HaveField("Reason", api.ReasonUserResourcesPresent), HaveField("Unread", BeEmpty()), HaveField("Commands", HaveLen(5))))
		dir, outputs := GinkgoT().TempDir(), map[string]string{}
		Expect(os.WriteFile(filepath.Join(dir, "platform"), land.Platform.Kubeconfig, 0o600)).To(Succeed())
		Expect(os.WriteFile(filepath.Join(dir, "log"), log.Contents(), 0o600)).To(Succeed())
		for _, command := range report.Commands {
			if _, filter, isLog := strings.Cut(command.Run, "--all-pods"); isLog {
				command.Run = "cat log" + filter // The provider is not in a pod.
			}
			shell := exec.Command("sh", "-ec", command.Run)
			shell.Dir, shell.Env = dir, []string{"KUBECONFIG=platform", "HOME=" + dir, "PATH=" + filepath.Dir(land.Kubectl) + ":" + os.Getenv("PATH")}
			output, err := shell.CombinedOutput()
			Expect(err).NotTo(HaveOccurred(), "%s\n%s", command.Run, output)
			outputs[command.Purpose] = string(output)
		}
		Expect(outputs).To(And(HaveKeyWithValue("The record", ContainSubstring(`"inventory"`)), HaveKeyWithValue("The pods", ContainSubstring(w.workloadNamespace().Name))))
		Expect(string(log.Contents())).To(MatchRegexp(`^[^\n]*"version":"dev","runtimeVersion":"v`))

		By("showing the record while the onboarding cluster is down")
		w.net.inject(func(r request) bool { return r.to(land.Onboarding) }, refuse)
		Expect(w.inspect(w.key.String())).To(MatchRegexp(`(?s)Applied version: +1\n.*Cannot read: +the service object`))
	})

	It("names a hook that has failed, and a service that does not exist", func() {
		w := newSeparateWorld()
		hook := stalled(w.hookJob("migrate", "pre-install"))
		w.plansAlso(hook)
		w.initialize().start().order()
		awaitAll(present, w.cluster, hook)
		failJob(w.cluster, hook)
		Eventually(w.inspect).WithArguments(w.key.String()).Should(MatchRegexp(`Last hook: +Job ` + w.id + `/migrate, \w+, with 1 failed attempts`))
		Expect(w.inspect(w.id + "/other")).Error().To(MatchError(ContainSubstring("there is no Widget")))
		Expect(w.inspect("dev")).Error().To(MatchError(ContainSubstring("NAMESPACE/NAME")))
	})
})
