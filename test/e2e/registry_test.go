package e2e

import (
	"context"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"github.com/distribution/distribution/v3/configuration"
	_ "github.com/distribution/distribution/v3/registry/auth/htpasswd"
	"github.com/distribution/distribution/v3/registry/handlers"
	_ "github.com/distribution/distribution/v3/registry/storage/driver/inmemory"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/sirupsen/logrus"
	"golang.org/x/crypto/bcrypt"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
	helm "helm.sh/helm/v4/pkg/registry"
)

const registryUser, registryPassword = "robot", "correct-horse"

// registry is the CNCF's Distribution on loopback, with a password and a CA of its own.
type registry struct {
	server *httptest.Server
	host   string
	down   atomic.Bool
	// pulls counts the manifests that were served.
	pulls atomic.Int64
}

func startRegistry() *registry {
	logrus.SetOutput(io.Discard)
	hash, err := bcrypt.GenerateFromPassword([]byte(registryPassword), bcrypt.MinCost)
	Expect(err).NotTo(HaveOccurred())
	dir := folder(GinkgoT().TempDir())
	dir.write("htpasswd", registryUser+":"+string(hash))
	app := handlers.NewApp(context.Background(), &configuration.Configuration{
		Storage: configuration.Storage{"inmemory": {}},
		Auth:    configuration.Auth{"htpasswd": {"realm": "charts", "path": dir.path("htpasswd")}},
	})

	r := &registry{}
	r.server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if r.down.Load() {
			http.Error(w, "down", http.StatusServiceUnavailable)
			return
		}
		if _, password, _ := req.BasicAuth(); password == registryPassword && req.Method == http.MethodGet && strings.Contains(req.URL.Path, "/manifests/") {
			r.pulls.Add(1)
		}
		app.ServeHTTP(w, req)
	}))
	r.server.Config.ErrorLog = log.New(GinkgoWriter, "registry: ", 0)
	r.server.StartTLS()
	DeferCleanup(r.server.Close)
	r.host = r.server.Listener.Addr().String()
	return r
}

// push publishes the chart in dir under a version, and returns its digest.
func (r *registry) push(dir, version string) string {
	chart, err := loader.LoadDir(dir)
	Expect(err).NotTo(HaveOccurred())
	chart.Metadata.Version = version
	archive, err := chartutil.Save(chart, GinkgoT().TempDir())
	Expect(err).NotTo(HaveOccurred())
	client, err := helm.NewClient(helm.ClientOptHTTPClient(r.server.Client()), helm.ClientOptBasicAuth(registryUser, registryPassword))
	Expect(err).NotTo(HaveOccurred())
	result, err := client.Push([]byte(folder("").read(archive)), r.host+"/charts/"+chart.Name()+":"+version)
	Expect(err).NotTo(HaveOccurred())
	return result.Manifest.Digest
}

// access is what go-containerregistry needs to reach the registry.
func (r *registry) access() []remote.Option {
	return []remote.Option{remote.WithTransport(r.server.Client().Transport), remote.WithAuth(&authn.Basic{Username: registryUser, Password: registryPassword})}
}

// digest returns that of an artifact which the registry must have.
func (r *registry) digest(artifact string) string {
	GinkgoHelper()
	found, err := remote.Get(reference(artifact), r.access()...)
	Expect(err).NotTo(HaveOccurred())
	return found.Digest.String()
}

func reference(artifact string) name.Reference {
	GinkgoHelper()
	ref, err := name.ParseReference(artifact)
	Expect(err).NotTo(HaveOccurred())
	return ref
}

func (r *registry) authority() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: r.server.Certificate().Raw}))
}

// login is the file that `helm registry login` writes, and that a pull secret holds.
func (r *registry) login(password string, others ...*registry) string {
	var entries []string
	for _, each := range append(others, r) {
		entries = append(entries, fmt.Sprintf(`%q:{"auth":%q}`, each.host, base64.StdEncoding.EncodeToString([]byte(registryUser+":"+password))))
	}
	return `{"auths":{` + strings.Join(entries, ",") + "}}"
}
