package helm

import (
	"crypto/sha256"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	v2 "helm.sh/helm/v4/pkg/chart/v2"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"
)

func TestARepositoryPasswordIsSentOnlyToItsHost(t *testing.T) {
	g := NewWithT(t)
	file, err := chartutil.Save(&v2.Chart{Metadata: &v2.Metadata{APIVersion: "v2", Name: "db", Version: "1.0.0"}}, t.TempDir())
	g.Expect(err).NotTo(HaveOccurred())
	archive, err := os.ReadFile(file)
	g.Expect(err).NotTo(HaveOccurred())

	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Authorization") != "" {
			t.Errorf("%s got the password", req.URL)
		}
		if req.URL.Path == "/endless.tgz" {
			for err := error(nil); err == nil; {
				_, err = io.WriteString(w, strings.Repeat("x", 1<<20))
			}
		}
		_, _ = w.Write(archive)
	}))
	defer elsewhere.Close()
	repository := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch _, password, _ := req.BasicAuth(); {
		case password != "p@ss/word":
			w.WriteHeader(http.StatusUnauthorized)
		case req.URL.Path == "/charts/index.yaml":
			fmt.Fprintf(w, `entries: {db: [{version: 1.0.0, urls: [db.tgz]}, {version: v2.0.0, urls: ["%s/db.tgz"]}, {version: 3.0.0, urls: [moved.tgz]},
  {version: 4.0.0, urls: ["%[1]s/endless.tgz"]}, {version: 5.0.0, urls: ["http://127.0.0.1:1/db.tgz"]}, {version: 6.0.0, urls: ["https://%s/charts/db.tgz"]}]}`, elsewhere.URL, req.Host)
		case req.URL.Path == "/charts/db.tgz":
			http.Redirect(w, req, "https://"+req.Host+"/files/db.tgz", http.StatusFound)
		case req.URL.Path == "/charts/moved.tgz":
			http.Redirect(w, req, elsewhere.URL, http.StatusFound)
		default:
			w.Header().Set("Content-Encoding", "gzip") // As some object stores say of a .tgz file.
			_, _ = w.Write(archive)
		}
	}))
	defer repository.Close()

	with := Access{"me", "p@ss/word", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: repository.Certificate().Raw}))}
	pull := func(version string) error {
		_, err := Pull(t.Context(), repository.URL+"/charts/db:"+version, with)
		return err
	}
	for _, version := range []string{fmt.Sprintf("1.0.0@sha256:%x", sha256.Sum256(archive)), "2.0.0", "3.0.0", "6.0.0"} {
		g.Expect(pull(version)).To(Succeed(), version)
	}
	g.Expect(pull("4.0.0")).To(MatchError(HaveSuffix("past the limit of 32 MiB")))
	g.Expect(pull("5.0.0")).To(MatchError(HaveSuffix("only https:// is supported")))
	with.Password = "wrong"
	g.Expect(pull("1.0.0")).To(MatchError("downloading " + repository.URL + "/charts/index.yaml: the server answers 401 Unauthorized"))
}
