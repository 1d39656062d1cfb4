import assert from "node:assert/strict";
import { after, test } from "node:test";
import { getBadge, getButton, getHeading, getInput, getLink, launchBrowser, openPage, signIn } from "./browser.js";
import { startServer, startService } from "./service.js";

const service = await startService();
const receiver = await startServer((request) => (request.url === "/broken" ? [400, "no"] : [200, "ok"]));
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), service.stop(), receiver.stop()]));

async function createDeadLetters(tenant, count) {
  await service.subscribe(tenant, { url: `${receiver.url}/broken`, id: "shop", retry: { max_attempts: 1 } });
  await service.publishMany(tenant, count);
  await service.waitForDeadLetters(tenant, count);
}

const getDeadLetterCount = async (tenant) => (await service.callAPI("GET", `/v1/tenants/${tenant}`)).dead;

test("onboarding on an empty installation ends with a delivery", async (t) => {
  const page = await openPage(t, browser);
  await signIn(page, service);
  await page.getByText("--allow-networks 127.0.0.0/8").waitFor();
  const overview = await page.context().newPage();
  await overview.goto(page.url());
  await getButton(page, "Add an endpoint").click();
  await getInput(page, "Endpoint URL").fill(receiver.url);
  await getButton(page, "Add endpoint").click();
  await getLink(overview, "Publish an event").waitFor(); // without a reload
  await getLink(page, "Publish an event").click();
  await getInput(page, "Event type").fill("greeting.sent");
  await getButton(page, "Publish").click();
  await getBadge(page, "Delivered").waitFor();
  assert.deepEqual(JSON.parse(receiver.requests[0].body).data, { message: "Hello" });

  await getHeading(overview, "Send your first webhook").waitFor({ state: "detached" });
  await getHeading(overview, "Backlog").waitFor();
});

test("a bulk job is counted, confirmed and run to completion", async (t) => {
  await createDeadLetters("bulk", 6000);
  const page = await openPage(t, browser);
  await signIn(page, service);
  await page.goto(`${service.url}/console/tenants/bulk/dead-letters?event_type=order.paid`);
  await getButton(page, "Discard all that match…").click();
  await getHeading(page, "Discard 6,000 dead letters?").waitFor();
  assert.equal(await getDeadLetterCount("bulk"), 6000);
  await getButton(page, "Discard 6,000 dead letters").click();
  await getHeading(page, "Discarded 6,000 dead letters").waitFor();
  assert.equal(await getDeadLetterCount("bulk"), 0);
});

test("row selection and the confirmation dialog work by keyboard", async (t) => {
  await createDeadLetters("keyboard", 3);
  const page = await openPage(t, browser);
  await signIn(page, service);
  await page.goto(`${service.url}/console/tenants/keyboard/dead-letters`);
  const pressKeys = async (...keys) => {
    for (const key of keys) await page.keyboard.press(key);
  };
  await getInput(page, "Select all on this page").focus();
  await pressKeys("Space", "Tab", "Space");
  await page.getByText("2 selected").waitFor();
  await getButton(page, "Discard selected").press("Enter");
  await getButton(page, "Discard 2 dead letters").press("Enter");
  await getLink(page, "Go back").press("Enter");

  await getLink(page, "order.paid").press("Enter");
  await getButton(page, "Discard").press("Enter");
  await page.getByRole("dialog").waitFor();
  await pressKeys("Escape");
  await page.getByRole("dialog").waitFor({ state: "hidden" });
  assert.equal(await getDeadLetterCount("keyboard"), 1);
  await pressKeys("Enter", "Tab", "Tab", "Enter");
  await getHeading(page, "No dead letters").waitFor();
});

test("live refresh shows new deliveries and preserves form input", async (t) => {
  await service.subscribe("live", { url: receiver.url });
  const page = await openPage(t, browser);
  await signIn(page, service);
  await page.goto(`${service.url}/console/tenants/live/deliveries`);
  await getInput(page, "Id, tag or payload").fill("half typed");
  await service.publish("live", { type: "order.shipped", data: {} });
  await getLink(page, "order.shipped").waitFor();
  assert.equal(await getInput(page, "Id, tag or payload").inputValue(), "half typed");
});

test("revoking a key ends the session of an open page", async (t) => {
  const { id, key } = await service.callAPI("POST", "/v1/api-keys", { name: "support", role: "read" });
  const page = await openPage(t, browser);
  await signIn(page, service, key);
  await service.callAPI("DELETE", `/v1/api-keys/${id}`);
  await getHeading(page, "Sign in").waitFor();
});

test("the console works without JavaScript", async (t) => {
  await createDeadLetters("no-script", 2);
  const page = await openPage(t, browser, { javaScriptEnabled: false });
  await signIn(page, service);
  await page.goto(`${service.url}/console/tenants/no-script/dead-letters`);
  await page.locator("[name=ids]").first().check();
  await getButton(page, "Discard selected").click();
  await getButton(page, "Discard 1 dead letter").click();
  await getHeading(page, "Discarded 1 dead letter").waitFor();
  assert.equal(await getDeadLetterCount("no-script"), 1);
});
