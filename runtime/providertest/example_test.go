package providertest_test

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/spr/spr/runtime/providertest"
)

func ExamplePlan() {
	in := providertest.Input[*Shop, *ProviderConfig]{Service: &Shop{}, Config: &ProviderConfig{}} // Or Samples(t, definition).
	in.Service.Spec.Colour = "red"

	plan := providertest.Plan(t, definition, in)
	fmt.Println(plan.Names("ConfigMap"), providertest.Get[*corev1.ConfigMap](plan, "settings").Data)
	// Output: [shop/settings] map[colour:red]
}

func ExampleRefusal() {
	in := providertest.Input[*Shop, *ProviderConfig]{Service: &Shop{}, Config: &ProviderConfig{}, AppliedVersion: "2"}
	in.Service.Spec.Version = "1"

	fmt.Println(providertest.Refusal(t, definition, in))
	// Output: InvalidSpec The spec is refused: there is no way back from 2
}

func ExampleResult_Find() {
	plan := providertest.Plan(t, definition, providertest.Input[*Shop, *ProviderConfig]{Service: &Shop{}, Config: &ProviderConfig{}})

	fmt.Println(plan.Find("ConfigMap", "shop/settings").Location)
	plan.Find("Deployment", "server")
	// Output:
	// ControlPlane
	// FAIL The plan has 0 objects that are the Deployment server. It has:
	// Namespace shop (ControlPlane)
	// ConfigMap shop/settings (ControlPlane)
}
