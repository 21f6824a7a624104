package input

import (
	"bytes"
	"fmt"
)

// MaxValues limits the time and the memory that parsing YAML takes, which depend on the number of values more than on their size.
// The largest public charts have a little over half as many.
const MaxValues = 400_000

// Values returns at least half the number of values in YAML or JSON, without parsing it. It counts what can start one:
// lines, commas, opening brackets, and the dashes of lists.
func Values(data []byte) (count int) {
	for _, start := range []string{"\n", ",", "[", "{", "- ", "-\t", "? ", "?\t", "\u0085", "\u2028", "\u2029"} {
		count += bytes.Count(data, []byte(start))
	}
	return count + bytes.Count(data, []byte("\r")) - bytes.Count(data, []byte("\r\n"))
}

// TooManyValues returns the error for input that is past MaxValues.
func TooManyValues(name string) error {
	return fmt.Errorf("%s takes the input past the limit of %d lines, commas and brackets", name, MaxValues)
}
