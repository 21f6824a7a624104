package generated

import (
	"crypto/tls"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"
)

// This file has the generated strings that must follow new inputs, although they are random too.

var (
	checksum     = regexp.MustCompile(`^[0-9a-f]{64}$`)
	passwordHash = regexp.MustCompile(`\$2[aby]\$\d\d\$[./A-Za-z0-9]{53}`)
)

// restartsPods reports whether the string is a label, an annotation or a checksum. If that is random, it is there to roll out the pods.
func (v value) restartsPods() bool {
	return slices.Contains(v.path, "metadata") || !v.secret && checksum.MatchString(v.built)
}

// withoutNames leaves out each generated name, which makes a new object, and the strings that refer to that object.
func withoutNames(values []value) []value {
	names := slices.DeleteFunc(slices.Clone(values), func(v value) bool { return !slices.Equal(v.path, []string{"metadata", "name"}) })
	return slices.DeleteFunc(values, func(v value) bool {
		return slices.ContainsFunc(names, func(name value) bool { return strings.Contains(v.built, name.built) })
	})
}

// withoutRenewed leaves out the strings that keep their new value.
func withoutRenewed(values []value) []value {
	var certificates, passwords []string
	for _, v := range values {
		switch {
		case isCertificate(asPEM(v.built)):
			certificates = append(certificates, asPEM(v.built))
		case v.secret && v.standsAlone() && !isPEM(v.built) && !passwordHash.MatchString(v.built):
			passwords = append(passwords, v.built)
		}
	}
	return slices.DeleteFunc(values, func(v value) bool {
		hash := passwordHash.FindString(v.built)
		switch {
		case isCertificate(asPEM(v.built)):
			return true // It would expire, and may lack a new host name.
		case isPEM(asPEM(v.built)):
			return slices.ContainsFunc(certificates, func(certificate string) bool {
				_, err := tls.X509KeyPair([]byte(certificate), []byte(asPEM(v.built)))
				return err == nil
			})
		case hash != "":
			// Its salt is always random, so the hash stays only if its password does.
			return !slices.ContainsFunc(passwords, func(p string) bool { return isHashOf(hash, p) }) &&
				!slices.ContainsFunc(v.siblings, func(p string) bool { return isHashOf(hash, p) && isHashOf(v.old, p) })
		default:
			return false
		}
	})
}

func isCertificate(text string) bool {
	return isPEM(text) && strings.Contains(text, "-----BEGIN CERTIFICATE-----")
}

func isHashOf(hash, password string) bool {
	const longest = 72
	cost, err := bcrypt.Cost([]byte(hash))
	// A tenant may have written the hash, and each step of its cost doubles the work.
	return err == nil && cost <= bcrypt.DefaultCost+2 && len(password) <= longest && bcrypt.CompareHashAndPassword([]byte(hash), []byte(password)) == nil
}
