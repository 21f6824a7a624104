package generated

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"golang.org/x/crypto/bcrypt"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/yaml"
)

func parse(g Gomega, list string) (objs []*unstructured.Unstructured) {
	var contents []map[string]any
	g.Expect(yaml.Unmarshal([]byte("["+list+"]"), &contents)).To(Succeed())
	for _, content := range contents {
		objs = append(objs, &unstructured.Unstructured{Object: content})
	}
	return objs
}

func TestWhichFieldsAreKept(t *testing.T) {
	const (
		secret, pod, other = "apiVersion: v1, kind: Secret, metadata: {name: one}", "kind: Pod, metadata: {name: one}", "kind: Pod, metadata: {name: two}"
		annotated          = ", spec: {template: {metadata: {annotations: {checksum: %s}}}}}"
	)
	withChecksum := func(data, checksum string) string {
		return "{" + secret + ", stringData: {" + data + "}}, {" + pod + fmt.Sprintf(annotated, checksum)
	}
	for why, c := range map[string]struct {
		built, again, live, want string
		occasion                 Occasion
	}{
		"what differs is kept, and a setting is not": {
			built: "{" + pod + ", key: a, mode: new}", again: "{" + pod + ", key: b, mode: new}", live: "{" + pod + ", key: old, mode: old}", want: "{" + pod + ", key: old, mode: new}",
		},
		"the server has no stringData": {
			built: "{" + secret + ", stringData: {key: a}}", again: "{" + secret + ", stringData: {key: b}}", live: "{" + secret + ", data: {key: b2xk}}", want: "{" + secret + ", stringData: {key: old}}",
		},
		"a new object follows an old one, in any order": {
			built: "{" + other + ", ca: a, own: c}, {" + pod + ", ca: a}", again: "{" + pod + ", ca: b}, {" + other + ", ca: b, own: d}",
			live: "{" + pod + ", ca: old}", want: "{" + other + ", ca: old, own: c}, {" + pod + ", ca: old}",
		},
		"an item is found by its name, and an argument by its flag": {
			built: "{" + pod + ", env: [{name: key, value: a}], args: [--key=c]}", again: "{" + pod + ", env: [{name: key, value: b}], args: [--key=d]}",
			live: "{" + pod + ", env: [{name: mode, value: fast}, {name: key, value: old}], args: [--fast, --key=older]}",
			want: "{" + pod + ", env: [{name: key, value: old}], args: [--key=older]}", occasion: NewInputs,
		},
		"a position counts only in a list of equal length": {
			built: "{" + pod + ", args: [a], command: [c]}", again: "{" + pod + ", args: [b], command: [d]}",
			live: "{" + pod + ", args: [old], command: [sh, old]}", want: "{" + pod + ", args: [old], command: [c]}",
		},
		"a random name is a new object, also where another refers to it": {
			built: "{kind: Job, metadata: {name: job-a}}, {" + pod + ", job: job-a}", again: "{kind: Job, metadata: {name: job-b}}, {" + pod + ", job: job-b}",
			live: "{" + pod + ", job: job-old}", want: "{kind: Job, metadata: {name: job-a}}, {" + pod + ", job: job-a}", occasion: NewInputs,
		},
		"items that only come in another order follow the new inputs": {
			built: "{" + pod + ", env: [{name: a, value: '2'}, {name: b, value: x}], args: [one, two], list: 'one,two'}", again: "{" + pod + ", env: [{name: b, value: x}, {name: a, value: '2'}], args: [two, one], list: 'two,one'}",
			live: "{" + pod + ", env: [{name: a, value: '1'}, {name: b, value: x}], args: [old, two], list: one}", want: "{" + pod + ", env: [{name: a, value: '2'}, {name: b, value: x}], args: [one, two], list: 'one,two'}",
		},
		"an annotation that copies a password follows it": {
			built: withChecksum("key: a", "a"), again: withChecksum("key: b", "b"), live: withChecksum("key: old", "old"), want: withChecksum("key: old", "old"), occasion: NewInputs,
		},
		"a checksum stays while no Secret changes": {
			built: withChecksum("key: a", "c"), again: withChecksum("key: b", "d"), live: withChecksum("key: old", "older"), want: withChecksum("key: old", "older"),
		},
		"a checksum changes with a setting in a Secret": {
			built: withChecksum("key: a, mode: new", "c"), again: withChecksum("key: b, mode: new", "d"), live: withChecksum("key: old, mode: old", "old"), want: withChecksum("key: old, mode: new", "c"),
		},
		"a random annotation restarts the pods for new inputs": {
			built: withChecksum("key: a", "c"), again: withChecksum("key: b", "d"), live: withChecksum("key: old", "old"), want: withChecksum("key: old", "c"), occasion: NewInputs,
		},
	} {
		g := NewWithT(t)
		objs := parse(g, c.built)
		g.Expect(Keep(objs, parse(g, c.again), c.occasion, Among(parse(g, c.live)))).To(Succeed())
		g.Expect(objs).To(Equal(parse(g, c.want)), why)
	}
}

type values = map[string]string

func secretWith(data values) []*unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "Secret"}}
	_ = unstructured.SetNestedStringMap(obj.Object, data, "stringData")
	return []*unstructured.Unstructured{obj}
}

func keep(g Gomega, source Source, build func() values) values {
	objs := secretWith(build())
	g.Expect(Keep(objs, secretWith(build()), NewInputs, source)).To(Succeed())
	return secretData(objs[0].Object)
}

func TestWhichPartsOfAStringAreKept(t *testing.T) {
	const one, two, random = "oldoldoldoldoldoldoldold01", "oldoldoldoldoldoldoldold02", `[A-Z2-7]{26}`
	// In a template, $1 and $2 are new random words in each build, and $P has punctuation too.
	for why, c := range map[string]struct {
		old, template, want values
		untrusted           bool
	}{
		"a password":                           {old: values{"p": "old"}, template: values{"p": "$1"}, want: values{"p": "old"}},
		"a password with punctuation":          {old: values{"p": "o l;d"}, template: values{"p": "$P"}, want: values{"p": "o l;d"}},
		"a value that the chart is given":      {old: values{"p": "old"}, template: values{"p": "given"}, want: values{"p": "given"}},
		"a password that is new":               {old: values{"p": one}, template: values{"p": "$1", "q": "$2"}, want: values{"p": one, "q": random}},
		"a key that is renamed":                {old: values{"p": one, "user": "admin"}, template: values{"q": "$1"}, want: values{"q": one}},
		"a setting that is dropped":            {old: values{"user": "admin"}, template: values{"q": "$1"}, want: values{"q": random}},
		"a URL around a password":              {old: values{"p": "old", "url": "db://old@one"}, template: values{"p": "$1", "url": "db://$1@two"}, want: values{"url": "db://old@two"}},
		"a URL that is its only place":         {old: values{"url": "db://me:" + one + "@one"}, template: values{"url": "db://me:$1@two"}, want: values{"url": "db://me:" + one + "@two"}},
		"a line with two passwords":            {old: values{"j": `{"a":"` + one + `","n":1,"b":"` + two + `"}`}, template: values{"j": `{"b":"$2","n":2,"a":"$1"}`}, want: values{"j": `{"b":"` + two + `","n":2,"a":"` + one + `"}`}},
		"a file with a password and a port":    {old: values{"f": "port: 1\npassword: old\n"}, template: values{"f": "port: 2\npassword: $1\n"}, want: values{"f": "port: 2\npassword: old\n"}},
		"a file with one setting in two parts": {old: values{"f": "[a]\nkey = " + one + "\n[b]\nkey = " + two}, template: values{"f": "[b]\nkey = $2\n[a]\nkey = $1"}, want: values{"f": `\[b]\nkey = ` + two + `\n\[a]\nkey = ` + one}},
		"a file that gains a password":         {old: values{"f": "password: " + one + "\n"}, template: values{"f": "token: $2\npassword: $1\n"}, want: values{"f": "token: " + random + "\npassword: " + one + "\n"}},
		"a private key with no certificate":    {old: values{"k": "-----BEGIN KEY-----\nold\n"}, template: values{"k": "-----BEGIN KEY-----\n$1\n$2\n"}, want: values{"k": "-----BEGIN KEY-----\nold\n"}},
		"a private key inside a file": {
			old:      values{"f": "port: 1\nkey: |\n  -----BEGIN KEY-----\n  first\n  second\n  -----END KEY-----\npassword: old\n"},
			template: values{"f": "port: 2\nkey: |\n    -----BEGIN KEY-----\n    $1\n    $1A\n    -----END KEY-----\npassword: $2\n"},
			want:     values{"f": "port: 2\nkey: \\|\n    -----BEGIN KEY-----\n    first\n    second\n    -----END KEY-----\npassword: old\n"},
		},
		"a password from an untrusted source": {old: values{"p": one}, template: values{"p": "$1"}, want: values{"p": one}, untrusted: true},
		"a command from an untrusted source":  {old: values{"p": "x; reboot"}, template: values{"p": "$1"}, want: values{"p": random}, untrusted: true},
	} {
		g, source := NewWithT(t), Among(secretWith(c.old))
		source.Untrusted = c.untrusted
		builds := 0
		got := keep(g, source, func() values {
			builds++
			data, fill := values{}, strings.NewReplacer("$1", rand.Text(), "$2", rand.Text(), "$P", rand.Text()[:builds]+"%"[:builds-1]+rand.Text())
			for key, template := range c.template {
				data[key] = fill.Replace(template)
			}
			return data
		})
		for key, want := range c.want {
			g.Expect(got[key]).To(MatchRegexp("^"+want+"$"), why)
		}
	}
}

func TestACertificateIsRenewedWithItsKeyAndNoOther(t *testing.T) {
	g := NewWithT(t)
	build := func() values {
		certificate, key, err := cert.GenerateSelfSignedCertKey("example.com", nil, nil)
		g.Expect(err).NotTo(HaveOccurred())
		return values{"tls.crt": string(certificate), "tls.key": string(key), "kubeconfig": "ca: " + encode(string(certificate)) + "\nuser: me", "signing.key": "-----BEGIN KEY-----\n" + rand.Text()}
	}
	old := build()
	got := keep(g, Among(secretWith(old)), build)
	g.Expect(got["signing.key"]).To(Equal(old["signing.key"]))
	for _, key := range []string{"tls.crt", "tls.key", "kubeconfig"} {
		g.Expect(got[key]).NotTo(Equal(old[key]), key)
	}
}

func TestAHashFollowsItsPassword(t *testing.T) {
	g := NewWithT(t)
	hash := func(password string) string {
		hashed, err := bcrypt.GenerateFromPassword([]byte(password), bcrypt.MinCost)
		g.Expect(err).NotTo(HaveOccurred())
		return string(hashed)
	}
	build := func(given string) func() values {
		return func() values {
			password := rand.Text()
			return values{"password": password, "ofGenerated": hash(password), "ofGiven": hash(given), "given": given, "lookedUp": "same", "ofLookedUp": hash("same")}
		}
	}
	old := build("first")()
	got := keep(g, Among(secretWith(old)), build("second"))
	g.Expect(bcrypt.CompareHashAndPassword([]byte(got["ofGenerated"]), []byte(old["password"]))).To(Succeed())
	g.Expect(bcrypt.CompareHashAndPassword([]byte(got["ofGiven"]), []byte("second"))).To(Succeed())
	g.Expect(got["ofLookedUp"]).To(Equal(old["ofLookedUp"]))
}
