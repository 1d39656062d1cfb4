package script

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"
	"testing/fstest"
)

func linkSource(source string) (string, error) {
	return newLinker(fstest.MapFS{"lua/test.lua": {Data: []byte(source)}}).link("test")
}

func TestEveryScriptLinksAndUsesOnlyDefinedKeys(t *testing.T) {
	paths, err := fs.Glob(luaFiles, "lua/*.lua")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found %d scripts, error %v", len(paths), err)
	}
	keyPattern := regexp.MustCompile(`\bkeys\.(\w+)`)
	for _, scriptPath := range paths {
		source, err := getLinker().link(strings.TrimSuffix(path.Base(scriptPath), ".lua"))
		if err != nil {
			t.Error(err)
		}
		for _, match := range keyPattern.FindAllStringSubmatch(source, -1) {
			if !strings.Contains(source, " "+match[1]+" = prefix .. ") {
				t.Errorf("%s uses %s, which keys.lua does not define", scriptPath, match[0])
			}
		}
	}
}

func TestLinkGeneratesCode(t *testing.T) {
	for source, expected := range map[string]string{
		"return DeliveryStatus.DEAD -- Unknown.NAME": "return 2 ",
		"return DeliveryStatus.isOpen(1)":            "return value == 0 or value == 2 end\nreturn DeliveryStatus_isOpen(1)",
		"return EventRecord.offsetOf('metadata')":    "return 14",
		"return ListEntry.EMPTY":                     "return '" + strings.Repeat(`\0`, 14) + "'",
		"return EventRecord.reader('chunk')":         "local chunk = struct.unpack('>xxxxxxI4', packed, offset) return chunk end",
		"return EventRecord.writer('targets')":       "function(targets) return struct.pack('>I6I4BHc0c0', 0, 0, 0, #'', '', targets) end",
	} {
		if linked, err := linkSource(source); err != nil || !strings.Contains(linked, expected) {
			t.Errorf("%s linked to %q, error %v; expected it to contain %q", source, linked, err, expected)
		}
	}
}

func TestLinkRejectsInvalidReferences(t *testing.T) {
	for source, expected := range map[string]string{
		"return Unknown.NAME":                       "Unknown is in neither",
		"return DeliveryStatus.LOST":                "DeliveryStatus has no member LOST",
		"return DeliveryRecord.parse(packed)":       "no member parse",
		"return DeliveryRecord.reader('size')":      "no field size",
		"return DeliveryRecord.reader(name)":        "string literals",
		"return DeliveryRecord.offsetOf('history')": "depends on the length of subscriptionId",
		"return require('missing')":                 "lua/lib/missing.lua",
	} {
		if _, err := linkSource(source); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%s: error is %v; expected it to contain %q", source, err, expected)
		}
	}
}

// A failure here means that the storage format changed, which needs a new format version.
func TestStoredLayoutsAreStable(t *testing.T) {
	for name, expected := range map[string]string{
		"DeliveryRecord":        ">BBI3BBI6Bc0Hc0Hc0c0",
		"EventRecord":           ">I6I4BHc0c0",
		"EventMetadata":         ">I4I4Hc0BBc0Bc0",
		"EventOptions":          ">I6Hc0Hc0Hc0c0",
		"DocumentRecord":        ">c6I6Bc0c0",
		"SubscriptionRecord":    ">c8c8BBHHI4" + "I6I4I6I6" + "Bc0Bc0Hc0",
		"SubscriptionDetails":   ">I6BBdH" + "I6I6I6" + "BB" + "I6I6I6dBI6" + "Hc0",
		"SubscriptionInFormat1": ">c8c8I6BBBHI4d" + "I6I6I4I6I6" + "HBBI6" + "I6I6I6dBI6" + "Bc0Bc0Hc0",
		"TenantRecord":          ">c8BI6I6I6I6I6I6I4I6Bc0Bc0" + "I4Bc0" + "HI6I6I6I6",
		"TenantLimits":          ">I4I4dI6dddd",
		"TenantSettingsRecord":  ">I6I4Bc0",
		"TenantDetails":         ">I6I4I4I6I6I4I6Bc0" + "I6I4c0",
		"PartitionRecord":       ">I6I6I6I6I6I6Bc0" + "I4I6",
		"StatsBucket":           ">I4I4I4I4I6I4",
		"IdempotencyRecord":     ">I4c4Hc0",
	} {
		if linked, err := linkSource("return " + name + ".encode"); err != nil || !strings.Contains(linked, "'"+expected+"'") {
			t.Errorf("%s.encode is %q, error %v; expected the format %s", name, linked, err, expected)
		}
	}
}
