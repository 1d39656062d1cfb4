package brokerurl_test

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	"github.com/recapito/recapito/internal/source/brokerurl"
)

// FuzzParse checks that escaped credentials round-trip, that unescaped ones are never reported, and that each host of
// an accepted URL is an address that net can split.
func FuzzParse(f *testing.F) {
	f.Add("me@example.com", "p@ss/+:x#?%", "a,b:1,[::1]/%2F?queue=a+b")
	f.Add("user", "", "host:5672")
	f.Add("", "", "]")
	f.Add("", "", "::1")
	f.Fuzz(func(t *testing.T, user, password, rest string) {
		const marker = "s3cr3t"
		u, err := brokerurl.Parse("amqp://"+url.UserPassword(user, password).String()+"@host/", "queue")
		if err != nil || u.User != user || u.Password != password {
			t.Fatalf("got %+v and the error %v, expected the credentials %q and %q", u, err, user, password)
		}
		u, err = brokerurl.Parse("amqp://user:"+marker+password+marker+"@"+rest, "queue")
		reported := fmt.Sprint(err)
		if err == nil {
			reported = u.Name
			for _, address := range u.ListAddresses("1") {
				if host, _, err := net.SplitHostPort(address); err != nil || host == "" {
					t.Errorf("accepted the address %q: %v", address, err)
				}
			}
		}
		if strings.Contains(reported, marker) && !strings.Contains(rest, marker) {
			t.Errorf("%q contains the password", reported)
		}
	})
}
