package console

import (
	"net/url"

	"github.com/recapito/recapito/internal/auth"
	"github.com/recapito/recapito/internal/service"
	"github.com/recapito/recapito/internal/webhook"
)

// maxRecordedInputBytes limits the data that is recorded with a test's result in order to refill the form.
const maxRecordedInputBytes = 32 << 10

type testResult struct {
	Attempt webhook.Attempt
	Inputs  url.Values
}

func showTest(c *requestContext) error {
	page, err := c.loadEndpoint("test", auth.ManageSubscriptions)
	if err != nil {
		return err
	}
	types, err := c.loadTypeOptions()
	if err != nil {
		return err
	}
	result, err := loadResult[testResult](c, c.Form.Get(resultParameter))
	if err != nil {
		return err
	}
	var attempt *webhook.Attempt
	if result != nil {
		attempt = &result.Attempt
		c.Form.prefill(result.Inputs)
	}
	return c.writePage("endpoint-test", struct {
		endpointPage
		Types   []option
		Attempt *webhook.Attempt
	}{page, types, attempt})
}

func sendTest(c *requestContext) error {
	test := service.TestEvent{Type: c.Form.getText("type"), Data: c.Form.parseEventData()}
	if c.Form.parseErr != nil {
		return c.redisplayForm(c.Form.parseErr, showTest)
	}
	attempt, err := c.Service.SendTest(c.ctx, c.Principal, c.Tenant, c.id, test)
	if err != nil {
		return c.redisplayForm(err, showTest)
	}
	inputs := url.Values{"type": {test.Type}}
	if data := c.Form.Get("data"); len(data) <= maxRecordedInputBytes {
		inputs.Set("data", data)
	}
	return c.redirectWithResult(c.Path(), testResult{attempt, inputs})
}
