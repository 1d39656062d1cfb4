// What every form must do: act once, keep its input, and report the true result.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { getButton, getHeading, getInput, getLink, launchBrowser, openPage, signIn } from "./browser.js";
import { startServer, startService } from "./service.js";

const service = await startService();
const receiver = await startServer(async (request) => (request.url === "/slow" ? sleep(500, [410, "gone"]) : [200, "ok"]));
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), service.stop(), receiver.stop()]));

async function openConsole(t, path, options) {
  const page = await openPage(t, browser, options);
  await signIn(page, service);
  await page.goto(`${service.url}/console${path}`);
  return page;
}

const listItems = async (path) => (await service.callAPI("GET", `/v1${path}`)).items;

/** Clicks twice, with enough time between the clicks for the first request to be sent. */
const clickTwice = (button, delayMs = 5) => button.evaluate((element, delay) => (element.click(), setTimeout(() => element.click(), delay)), delayMs);

test("a double click, a reload and Back create one API key", async (t) => {
  const page = await openConsole(t, "/keys");
  await getInput(page, "Name").fill("Billing");
  await clickTwice(getButton(page, "Create key"));
  const key = await page.locator("#new-key").textContent();
  await page.reload();
  await getLink(page, "Tenants").click();
  await page.goBack();
  assert.equal(await page.locator("#new-key").textContent(), key);
  assert.equal((await listItems("/api-keys")).length, 1);
});

test("a double click adds, tests and deletes an endpoint once", async (t) => {
  const page = await openConsole(t, "/tenants/twice/new-endpoint");
  await page.getByText("Tenant “twice” does not exist.").waitFor();
  await getInput(page, "Endpoint URL").fill(`${receiver.url}/slow`);
  await clickTwice(getButton(page, "Add endpoint"));
  await page.getByText("Endpoint added.").waitFor();
  assert.equal((await listItems("/tenants/twice/subscriptions")).length, 1);

  await getLink(page, "Test").click();
  await clickTwice(getButton(page, "Send test"), 200); // aborts the first request while the endpoint is responding
  await page.getByText("410 Gone").waitFor();
  await page.reload();
  await page.getByText("410 Gone").waitFor();
  assert.equal(receiver.requests.filter(({ path }) => path === "/slow").length, 1);

  await getLink(page, "Edit").click();
  await getButton(page, "Delete").click();
  await clickTwice(getButton(page, "Delete endpoint"));
  await page.getByText("Endpoint deleted.").waitFor();
});

test("edits in two tabs are merged, unless both change one input", async (t) => {
  await service.subscribe("tabs", { id: "shop", url: `${receiver.url}/old` });
  const first = await openConsole(t, "/tenants/tabs/endpoints/shop/settings", { expected: /status of 409/ });
  const [second, third] = await Promise.all([first.context().newPage(), first.context().newPage()]);
  await Promise.all([second, third].map((page) => page.goto(first.url())));
  const edits = [
    [first, "Endpoint URL", `${receiver.url}/new`, "Changes saved."],
    [second, "Description", "Shop", "Changes saved."],
    [third, "Description", "Store", 'Description was changed to "Shop"'],
  ];
  for (const [page, label, value, expected] of edits) {
    await getInput(page, label).fill(value);
    await getButton(page, "Save changes").click();
    await page.getByText(expected).last().waitFor();
  }
  const { url, description } = await service.callAPI("GET", "/v1/tenants/tabs/subscriptions/shop");
  assert.deepEqual([url, description], [`${receiver.url}/new`, "Shop"]);
});

test("a chosen logo survives an error in another input, and Back needs no POST", async (t) => {
  const page = await openConsole(t, "/branding", { expected: /status of 422/ });
  await getInput(page, "Logo").setInputFiles({ name: "logo.png", mimeType: "image/png", buffer: Buffer.from("not an image") });
  await getButton(page, "Save changes").click();
  await page.locator("#logo-help.invalid").waitFor();

  await getInput(page, "Logo").setInputFiles({ name: "logo.svg", mimeType: "image/svg+xml", buffer: Buffer.from('<svg xmlns="http://www.w3.org/2000/svg"/>') });
  await getInput(page, "Colour").fill("green");
  await getButton(page, "Save changes").click();
  await page.locator("#color-help", { hasText: "Colour must be" }).waitFor();
  await getInput(page, "Colour").fill("#0b6e4f");
  await getButton(page, "Save changes").click();
  await page.getByText("Changes saved.").waitFor();
  assert.match((await service.callAPI("GET", "/v1/portal-settings")).logo, /^data:image\/svg\+xml/);

  await getInput(page, "Colour").fill("green");
  await getButton(page, "Save changes").click();
  await page.locator("#color-help.invalid").waitFor();
  await getLink(page, "Tenants").click();
  await page.goBack();
  await getHeading(page, "Customer portal").waitFor();
});

test("tags are split at commas only", async (t) => {
  const page = await openConsole(t, "/tenants/tags/publish");
  await getInput(page, "Event type").fill("order.paid");
  await getInput(page, "Tags").fill("Order 1042, Acme Corp");
  await getButton(page, "Publish").click();
  await page.getByText("Event published.").waitFor();
  assert.deepEqual(await page.locator("a.chip").allTextContents(), ["Order 1042", "Acme Corp"]);
});

test("while Redis is frozen the overview is marked stale, and a retried form acts once", async (t) => {
  const overview = await openConsole(t, "", { expected: /status of 503/ });
  const form = await overview.context().newPage();
  await form.goto(`${service.url}/console/tenants/frozen/new-endpoint`);
  await getInput(form, "Endpoint URL").fill(receiver.url);
  const staleBanner = overview.getByText("This page is out of date.");
  await service.whileRedisIsFrozen(async () => {
    await getButton(form, "Add endpoint").click({ timeout: 60_000 });
    await Promise.all([getButton(form, "Try again").waitFor(), staleBanner.waitFor()]);
    assert.equal(await getButton(overview, "Live").count(), 0);
  });
  await getButton(form, "Try again").click();
  await form.getByText("Endpoint added.").waitFor();
  assert.equal((await listItems("/tenants/frozen/subscriptions")).length, 1);
  await staleBanner.waitFor({ state: "hidden" });
});
