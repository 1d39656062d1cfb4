package command

import (
	"math/big"
	"regexp"
	"strings"
	"testing"
)

// FuzzByteSize compares each accepted size with exact arithmetic.
func FuzzByteSize(f *testing.F) {
	for _, seed := range []string{"512MiB", "1.5 GiB", "2gb", "1,5GiB", "8EiB", "9223372036854775807", "-1", ".5k"} {
		f.Add(seed)
	}
	sizePattern := regexp.MustCompile(`^([0-9.]+)\s*(?:([kmgtpe])(i?))?b?$`)
	f.Fuzz(func(t *testing.T, text string) {
		var size byteSize
		if size.Set(text) != nil {
			return
		}
		match := sizePattern.FindStringSubmatch(strings.Join(strings.Fields(strings.ToLower(text)), " "))
		if match == nil || size < 0 {
			t.Fatalf("%q is accepted as %d", text, size)
		}
		expected, _ := new(big.Rat).SetString(match[1])
		base := map[string]int64{"": 1000, "i": 1024}[match[3]]
		for range strings.Index(" kmgtpe", match[2]) {
			expected.Mul(expected, big.NewRat(base, 1))
		}
		if exact, _ := expected.Float64(); float64(size) < exact*(1-1e-12)-1 || float64(size) > exact*(1+1e-12) {
			t.Errorf("%q is %d, expected %v", text, size, exact)
		}
	})
}
