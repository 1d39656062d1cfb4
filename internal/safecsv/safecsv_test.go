package safecsv

import (
	"testing"
	"time"
)

func TestFormatRecord(t *testing.T) {
	for expected, values := range map[string][]any{
		"'=1+1,'+1,'-1,'@A1,'＝1\n":    {"=1+1", "+1", "-1", "@A1", "＝1"},
		"' =1,a;'=1,\"a\n'=1\"\n":     {" =1", "a;=1", "a\n=1"},
		"\"'=a,b\",a-b,7\n":           {[]string{"=a", "b"}, "a-b", 7},
		"1970-01-01T00:00:01.500Z,\n": {time.UnixMilli(1500), time.Time{}},
	} {
		if actual := string(FormatRecord(values)); actual != expected {
			t.Errorf("got %q; expected %q", actual, expected)
		}
	}
}
