package generated

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// This file takes keys, certificates and password hashes out of longer strings, because each is kept or renewed as a whole.

// block matches one block of PEM, PEM in base64 as a kubeconfig has it, or a hash.
var block = regexp.MustCompile(`-----BEGIN [A-Z0-9 ]+-----[\s\w+/=\\]*?-----END [A-Z0-9 ]+-----|LS0tLS1CRUdJTi[A-Za-z0-9+/]+=*|` + passwordHash.String())

var lineBreak = regexp.MustCompile(`[ \t]*\n[ \t]*`)

// gap stands for a block in the rest of a string.
const gap = "\x00"

// withBlocksApart splits each value into one for each of its blocks, and one for the rest.
func withBlocksApart(values []value) (split []value) {
	for _, v := range values {
		built, again, olds := block.FindAllString(v.built, -1), block.FindAllString(v.again, -1), block.FindAllString(v.old, -1)
		if len(built) == 0 || len(built) != len(again) || strings.Contains(v.built, gap) {
			split = append(split, v)
			continue
		}
		rest := v
		rest.built, rest.again, rest.old = block.ReplaceAllString(v.built, gap), block.ReplaceAllString(v.again, gap), block.ReplaceAllString(v.old, gap)
		text, blocks := rest.built, slices.Clone(built)
		join := func() {
			joined := text
			for _, b := range blocks {
				joined = strings.Replace(joined, gap, b, 1)
			}
			v.set(joined)
		}
		rest.set = func(s string) {
			if strings.Count(s, gap) == len(blocks) {
				text = s
				join()
			}
		}
		split = append(split, rest)
		for i := range built {
			one := v
			one.built, one.again, one.old = built[i], again[i], ""
			one.set = func(s string) {
				blocks[i] = lineBreak.ReplaceAllLiteralString(s, cmp.Or(lineBreak.FindString(built[i]), "\n")) // The new text may indent it differently.
				join()
			}
			if n := slices.IndexFunc(olds, func(old string) bool { return blockType(old) == blockType(built[i]) }); n >= 0 {
				one.old = olds[n]
				olds = slices.Delete(olds, n, n+1)
			}
			split = append(split, one)
		}
	}
	return split
}

// blockType returns the first line of a block, and says whether the block is in base64.
func blockType(text string) string {
	if passwordHash.MatchString(text) {
		return "hash"
	}
	header, _, _ := strings.Cut(strings.TrimPrefix(asPEM(text), "-----"), "-----")
	return text[:1] + header
}

// asPEM returns text without its indentation, or what it encodes if that is PEM, as in a caBundle.
func asPEM(text string) string {
	if plain := decode(text); isPEM(plain) {
		return plain
	}
	return lineBreak.ReplaceAllString(text, "\n")
}

func isPEM(text string) bool { return strings.HasPrefix(strings.TrimSpace(text), "-----BEGIN ") }
