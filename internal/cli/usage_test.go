package cli_test

import "testing"

func TestUsageCommand(t *testing.T) {
	u := newUser(t)
	u.run("usage").expectOutput("Found no usage")
	u.run("publish", "note", "--data", "1234")
	u.run("usage", "--by", "month", "--csv").expectOutput("tenant,date,events,bytes,deliveries,attempts\n"+u.name+",", "-01,1,4,0,0")
	u.run("usage", "-A", "--from", "2020-01-01").expectOutput(u.name)
	u.run("usage", "-A", "--to", "2020-01-01").expectOutput("Found no usage.")
	u.runWithExitCode(2, "usage", "--from", "yesterday").expectOutput("expected a date")
}
