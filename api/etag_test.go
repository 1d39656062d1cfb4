package api_test

import (
	"testing"

	"github.com/recapito/recapito/test/testutil/testbed"
)

func TestIfMatchRejectsStaleEdit(t *testing.T) {
	t.Parallel()
	n := startNode(t)
	path := n.Subscribe("acme", testbed.NewReceiver(t).URL, nil).Path
	update := func(ifMatch, description string) *testbed.Response {
		return n.WithHeader("If-Match", ifMatch).Do("PATCH", path, object{"description": description})
	}
	first := n.Get(path).Header.Get("ETag")
	n.Post(path+"/pause", nil).ExpectStatus(200) // the status is not part of the version
	second := update(first, "first").ExpectStatus(200).Header.Get("ETag")
	expectFields(t, update(first, "stale").ExpectStatus(412), "code", "etag_mismatch")
	expectFields(t, n.Get(path), "description", "first", "etag", second[1:len(second)-1])
	update(first+", "+second, "list").ExpectStatus(200)
	update("*", "any").ExpectStatus(200)
}
