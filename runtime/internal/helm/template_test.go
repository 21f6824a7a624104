package helm

import "testing"

func TestSameButForBuild(t *testing.T) {
	for installed, want := range map[string]bool{
		"1.2.0": true, "v1.2.0+0123456789ab": true, "": false, "1.2.1+0123456789ab": false, "1.2.0-rc.1": false, "1.2.0+a\nkind: Secret": false,
	} {
		if got := sameButForBuild(installed, "1.2.0"); got != want {
			t.Errorf("%q: got %v, want %v", installed, got, want)
		}
	}
}
