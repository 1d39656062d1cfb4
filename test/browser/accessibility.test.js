// Checks every page with axe-core, empty and with data, in the light, dark and phone display modes.
// With RECAPITO_TEST_SCREENSHOTS=DIR it also saves a screenshot of each.
import assert from "node:assert/strict";
import { join } from "node:path";
import { after, test } from "node:test";
import { findViolations, getButton, getInput, launchBrowser, openPage, openPortal, signIn } from "./browser.js";
import { respondByPath, seedFixtures } from "./fixtures.js";
import { startServer, startService } from "./service.js";

const service = await startService();
const receiver = await startServer(respondByPath);
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), service.stop(), receiver.stop()]));

// [name, colorScheme, viewport, rules]. The first mode runs all axe-core rules; the others run only the rules that they can affect.
const displayModes = [
  ["light", "light", { width: 1280, height: 800 }],
  ["dark", "dark", { width: 1280, height: 800 }, ["color-contrast", "link-in-text-block"]],
  ["phone", "light", { width: 375, height: 740 }, ["scrollable-region-focusable", "target-size"]],
];

/** Each test case is [name, path, setup]. The optional setup function runs after the page has loaded. */
async function checkPages(t, page, testCases) {
  for (const [name, path, setup] of testCases) {
    await t.test(name, async () => {
      await page.setViewportSize(displayModes[0][2]);
      await page.goto(service.url + path);
      await setup?.();
      await page.waitForLoadState();
      const failures = [];
      for (const [modeName, colorScheme, viewport, rules] of displayModes) {
        await page.emulateMedia({ colorScheme });
        await page.setViewportSize(viewport);
        const directory = process.env.RECAPITO_TEST_SCREENSHOTS;
        if (directory) await page.screenshot({ path: join(directory, `${modeName}-${name}.png`), fullPage: !path.startsWith("/docs"), caret: "initial" });
        failures.push(...(await findViolations(page, rules)).map((violation) => `${modeName}: ${violation}`));
        if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth)) failures.push(`${modeName}: the page overflows horizontally`);
      }
      assert.deepEqual(failures, []);
    });
  }
}

const createSubmitStep = (page, label, expectedSelector) => async () => {
  await getButton(page, label).click();
  await page.locator(expectedSelector).first().waitFor();
};

test("unauthenticated pages", async (t) => {
  await checkPages(t, await openPage(t, browser, { expected: /status of 401/ }), [
    ["sign-in", "/console"],
    ["no-link", "/portal"],
    ["session-ended", "/portal/acme/endpoints"],
    ["reference", "/docs"],
  ]);
});

test("an empty installation", async (t) => {
  const page = await openPage(t, browser, { expected: /status of 404 .*nothing/ });
  await signIn(page, service);
  const globalPages = ["tenants", "dead-letters", "event-types", "keys", "subscription-defaults", "branding", "invalid-messages", "usage"];
  const tenantPages = ["endpoints", "deliveries", "dead-letters", "events", "usage", "settings"];
  await checkPages(t, page, [
    ["empty-overview", "/console"],
    ...globalPages.map((name) => [`empty-${name}`, `/console/${name}`]),
    ...tenantPages.map((name) => [`empty-tenant-${name}`, `/console/tenants/acme/${name}`]),
    ["not-found", "/console/tenants/acme/endpoints/nothing"],
  ]);
});

test("an installation with data", async (t) => {
  await seedFixtures(service, receiver);
  const getFirstItem = async (path) => (await service.callAPI("GET", `/v1/tenants/${path}`)).items[0];
  const dead = await getFirstItem("northwind/dead-letters");
  const retrying = await getFirstItem("globex/deliveries?subscription_id=erp");
  const page = await openPage(t, browser, { expected: /status of 422 .*(new-endpoint|dead-letters)/ });
  await signIn(page, service);
  await openPortal(page, await service.createPortalLink("northwind"));
  const portal = "/portal/northwind";
  const tenant = "/console/tenants/northwind";
  await checkPages(t, page, [
    ["overview", "/console"],
    ["unhealthy-endpoints", "/console/unhealthy-endpoints"],
    ["tenants", "/console/tenants"],
    ["usage", "/console/usage"],
    ["portal-usage", `${portal}/usage`],
    ["find-event", "/console/events?q=order:1"],
    ["all-dead-letters", "/console/dead-letters"],
    ["event-types", "/console/event-types"],
    ["event-type", "/console/event-types/edit?type=order.paid"],
    ["broadcasts", "/console/broadcasts", () => getInput(page, "Event type").fill("notice.sent").then(createSubmitStep(page, "Publish in all tenants", "#broadcasts table"))],
    ["keys", "/console/keys", () => getInput(page, "Name").fill("Billing").then(createSubmitStep(page, "Create key", "#new-key"))],
    ["branding", "/console/branding"],
    ["audit", "/console/audit"],
    ["tenant-endpoints", `${tenant}/endpoints`],
    ["tenant-settings", `${tenant}/settings`, createSubmitStep(page, "Create link", "#portal-link")],
    ["tenant-endpoint-edit", `${tenant}/endpoints/crm/settings`, () => page.$$eval("details", (elements) => elements.forEach((element) => (element.open = true)))],
    ["disabled", "/console/tenants/initech/endpoints/legacy"],
    ["retrying", `/console/tenants/globex/deliveries/${retrying.id}`],
    ["publish", `${tenant}/publish`],
    ["endpoints", `${portal}/endpoints`],
    ["endpoint", `${portal}/endpoints/shop`],
    ["endpoint-invalid", `${portal}/new-endpoint`, () => getInput(page, "Endpoint URL").fill("example.com").then(createSubmitStep(page, "Add endpoint", "[aria-invalid]"))],
    ["endpoint-test", `${portal}/endpoints/accounting/test`, createSubmitStep(page, "Send test", ".response")],
    ["endpoint-transform", `${portal}/endpoints/shop/transform`, () => page.getByLabel("Format").selectOption("expression")],
    ["endpoint-signing", `${portal}/endpoints/shop/signing?reveal=yes`],
    ["endpoint-replay", `${portal}/endpoints/shop/replay`],
    ["endpoint-history", `${portal}/endpoints/shop/history`],
    ["endpoint-delete", `${portal}/endpoints/shop/settings`, createSubmitStep(page, "Delete", ":popover-open")],
    ["deliveries", `${portal}/deliveries`],
    ["deliveries-none", `${portal}/deliveries?q=order:1`],
    ["delivery", `${portal}/deliveries/${dead.id}`],
    ["dead-letters", `${portal}/dead-letters`, () => page.locator("[name=ids]").nth(1).check()],
    ["dead-letters-invalid", `${portal}/dead-letters/discard?since=2027-01-02T00:00&until=2027-01-01T00:00`],
    ["redrive", `${portal}/dead-letters/redrive`],
    ["events", `${portal}/events`],
    ["event", `${portal}/events/${dead.event_id}`],
  ]);
});
