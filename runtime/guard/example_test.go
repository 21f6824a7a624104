package guard_test

import (
	"context"
	"fmt"
	"log"

	"sigs.k8s.io/controller-runtime/pkg/client/config"

	"github.com/spr/spr/runtime/api"
	"github.com/spr/spr/runtime/guard"
)

// A controller asks the guard before it uninstalls anything, and keeps its
// finalizer unless the answer is Clear.
func Example() {
	g, err := guard.New(config.GetConfigOrDie())
	if err != nil {
		log.Fatal(err)
	}
	result := g.Check(context.Background(), guard.Scope{
		Kinds:  []guard.Match{{Group: "velero.io"}},
		Exempt: []guard.Match{{Group: "velero.io", Kind: "BackupStorageLocation"}},
	})
	if result.Verdict() != guard.Clear {
		fmt.Println(result.Message()) // Put this in a condition, and requeue.
		return
	}
	fmt.Println("Uninstall the service, then remove the finalizer.")
}

// The fence closes the gap between the check and the removal.
func ExampleGuard_RaiseFence() {
	ctx, scope := context.Background(), guard.Scope{CRDs: []string{"backups.velero.io"}}
	g, err := guard.New(config.GetConfigOrDie())
	if err != nil {
		log.Fatal(err)
	}
	if proved, err := g.RaiseFence(ctx, "velero", scope); !proved {
		fmt.Println("Requeue, and ask again.", err)
		return
	}
	if g.Check(ctx, scope).Verdict() == guard.Clear {
		fmt.Println("Uninstall the service: no Backup can appear now.")
	}
	if err := g.LiftFence(ctx, "velero"); err != nil {
		log.Fatal(err)
	}
}

func ExampleResult_Message() {
	result := guard.Result{Blockers: []api.Blocker{
		{Kind: "GitRepository", Count: 3, Examples: []api.Example{{Namespace: "apps", Name: "shop"}, {Namespace: "apps", Name: "web"}}},
		{Kind: "Bucket", Count: 1, Examples: []api.Example{{Namespace: "ops", Name: "logs"}}},
	}}
	fmt.Println(result.Verdict())
	fmt.Println(result.Message())
	// Output:
	// blocked
	// Delete these from the ControlPlane first: 3 GitRepository (apps/shop, apps/web and 1 more), 1 Bucket (ops/logs)
}
