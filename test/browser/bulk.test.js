// Bulk operations apply to exactly what their confirmation shows.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { getBadge, getButton, getHeading, getInput, getLink, launchBrowser, openPage, signIn } from "./browser.js";
import { startServer, startService, waitUntil } from "./service.js";

const service = await startService();
const fixedPaths = new Set();
const receiver = await startServer((request) => (fixedPaths.has(request.url) ? [200, "ok"] : [400, "no"]));
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), service.stop(), receiver.stop()]));

const getTenant = (tenant) => service.callAPI("GET", `/v1/tenants/${tenant}`);
const countRequests = (tenant) => receiver.requests.filter(({ path }) => path === `/${tenant}`).length;
const waitUntilIdle = (tenant) => waitUntil("an empty backlog", async () => (await getTenant(tenant)).pending === 0);

/** Publishes eventCount events to a failing endpoint, and opens the tenant's page at path after their first attempts. */
async function openAfterFailures(t, tenant, eventCount, path, { retry = { max_attempts: 1 }, ...options } = {}) {
  await service.subscribe(tenant, { id: "shop", description: "Shop", url: `${receiver.url}/${tenant}`, retry });
  await service.publishMany(tenant, eventCount);
  await waitUntil("the first attempts", async () => {
    const { items } = await service.callAPI("GET", `/v1/tenants/${tenant}/deliveries?status=pending`);
    return items.every((delivery) => delivery.last_error);
  });
  const page = await openPage(t, browser, options);
  await signIn(page, service);
  await page.goto(`${service.url}/console/tenants/${tenant}/${path}`);
  return page;
}

test("an unapplied filter is confirmed, kept by Cancel, and bounded by the count", async (t) => {
  const page = await openAfterFailures(t, "bound", 4, "dead-letters", { expected: /status of 422/ });
  await getInput(page, "Endpoint").selectOption("Shop");
  await getInput(page, "Event type").fill("order.paid");
  await getInput(page, "From (UTC)").fill("2020-01-02T00:00");
  await getInput(page, "To (UTC)").fill("2020-01-01T00:00");
  await getButton(page, "Discard all…").click();
  await page.locator("#until-help", { hasText: "To (UTC) must not be before From (UTC)." }).waitFor();
  await getInput(page, "To (UTC)").fill("2999-01-01T23:59");
  await page.keyboard.press("Enter");

  await getButton(page, "Discard all that match…").click();
  await getHeading(page, "Discard 4 dead letters?").waitFor();
  assert.deepEqual((await page.locator("dd").allTextContents()).slice(0, 4), ["bound", "Shop", "order.paid", "2 Jan 2020, 00:00:00 UTC"]);
  await getLink(page, "Cancel").click();
  assert.equal(await getInput(page, "To (UTC)").inputValue(), "2999-01-01T23:59");

  await getButton(page, "Discard all that match…").click();
  await getHeading(page, "Discard 4 dead letters?").waitFor();
  await service.publishMany("bound", 5);
  await service.waitForDeadLetters("bound", 9);
  await getButton(page, "Discard 4 dead letters").click();
  await getHeading(page, "Discarded 4 dead letters").waitFor();
  assert.equal((await getTenant("bound")).dead, 5);
});

test("a large redrive reports true counts after a double click and a reload", async (t) => {
  const page = await openAfterFailures(t, "large", 3000, "dead-letters");
  fixedPaths.add("/large");
  await getButton(page, "Redrive all…").click();
  await getButton(page, "Redrive 3,000 dead letters").evaluate((button) => (button.click(), setTimeout(() => button.click(), 20)));
  await getHeading(page, "Redrove 3,000 dead letters").waitFor();
  assert.equal(await page.locator("#dead-count").textContent(), "");
  await page.reload();
  await getHeading(page, "Redrove 3,000 dead letters").waitFor();
  await waitUntilIdle("large");
  assert.equal(countRequests("large"), 6000);
});

test("a reload does not repeat a replay", async (t) => {
  fixedPaths.add("/replay");
  const page = await openAfterFailures(t, "replay", 2, "endpoints/shop/replay");
  await page.getByLabel("Only undelivered events").uncheck();
  await getButton(page, "Count events").click();
  await getButton(page, "Replay 2 events").click();
  await getHeading(page, "Replayed 2 events").waitFor();
  await waitUntilIdle("replay");
  await page.reload();
  await getHeading(page, "Replayed 2 events").waitFor();
  await waitUntilIdle("replay");
  assert.equal(countRequests("replay"), 4);
});

test("one retry, then all of an endpoint's, can be sent now", async (t) => {
  const page = await openAfterFailures(t, "retries", 3, "deliveries", { retry: { schedule: ["1h"] } });
  fixedPaths.add("/retries");
  await getLink(page, "order.paid").first().click();
  await getButton(page, "Send now").click();
  await getBadge(page, "Delivered").waitFor();
  await getLink(page, "Shop").click();
  await getLink(page, "Send all retries now…").click();
  await getButton(page, "Send 2 retries").click();
  await getHeading(page, "Queued 2 retries").waitFor();
  await waitUntilIdle("retries");
  assert.equal(countRequests("retries"), 6);
});

test("lists on a phone show the endpoint and the tenant", async (t) => {
  const page = await openAfterFailures(t, "phone", 1, "deliveries", { viewport: { width: 375, height: 740 } });
  await page.getByText("To Shop").waitFor();
  await page.goto(`${service.url}/console/dead-letters`);
  assert.match(await page.locator("tbody tr").first().innerText(), /Tenant phone\s+To shop/);
});
