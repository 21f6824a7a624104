package text

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAConcealerHidesValuesAndLeavesTheRest(t *testing.T) {
	c := &Concealer{Piece: 8}
	for _, value := range []string{"[default]\nkey = wJalrXUtnFEMI/K7MDENG\n", "hunter2\n", "true", ""} {
		c.Add(value)
	}
	for message, want := range map[string]string{
		"nothing of it, true":             "nothing of it, true",
		"bad key wJalrXUtnFEMI/K7MDENG!":  "bad key [hidden]!",
		`cut: "wJalrXUtn...`:              `cut: "[hidden]...`,
		"wJalrXUtnFEMI/K7MDENG":           "[hidden]",
		`the password "hunter2" is wrong`: `the password "[hidden]" is wrong`,
	} {
		if got := c.Hide(message); got != want {
			t.Errorf("%q gave %q, want %q", message, got, want)
		}
	}
}

func TestNoPieceOfAValueSurvives(t *testing.T) {
	random, letters := rand.New(rand.NewPCG(1, 2)), []rune("abcXYZ019/+\"\\é世")
	for range 500 {
		runes := make([]rune, 8+random.IntN(60))
		for i := range runes {
			runes[i] = letters[random.IntN(len(letters))]
		}
		value, c := string(runes), &Concealer{Piece: 8}
		c.Add(value)
		got := c.Hide(Abridge(fmt.Sprintf("refused %s and %q", value, value), 20+random.IntN(200)))
		for i := range len(value) - 7 {
			if strings.Contains(got, value[i:i+8]) {
				t.Fatalf("%q shows %q of %q", got, value[i:i+8], value)
			}
		}
	}
}
