package main

import (
	"fmt"

	"github.com/recapito/recapito/test/testutil/testbed"
)

// isTransformed reports whether the tenant's subscriptions have a transformation. One such tenant is also batched.
func isTransformed(tenant int) bool { return tenant%3 == 2 }

func getTransformSetting(tenant int) any {
	if !isTransformed(tenant) {
		return nil
	}
	return testbed.Object{"expression": `{"id": id, "text": "%s #%d".format([type, data.z]), "numbers": data.a.map(n, n), "payload": data}`}
}

// buildTransformedBody returns the exact result of the expression in getTransformSetting.
func (e event) buildTransformedBody() string {
	return fmt.Sprintf(`{"id":%q,"text":"%s #%d","numbers":[9007199254740993,1.10,-0],"payload":%s}`, e.formatID(), e.getType(), e.index, e.buildData())
}
