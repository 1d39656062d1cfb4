import assert from "node:assert/strict";
import { after, test } from "node:test";
import { findViolations, getBadge, getButton, getHeading, getInput, getLink, launchBrowser, openPage, openPortal } from "./browser.js";
import { startServer, startService, waitUntil } from "./service.js";

const service = await startService();
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), service.stop()]));

async function startTestServer(t, respond) {
  const started = await startServer(respond);
  t.after(started.stop);
  return started;
}

const buildFrameResponse = (url) => [200, `<!doctype html><link rel="icon" href="data:,"><iframe src="${url}" width="1100" height="700"></iframe>`];

/** Adds an endpoint, tests it and redrives a dead letter. `portal` is a page or frame that has just navigated to a portal link. */
async function runCustomerWorkflow(t, portal, tenant) {
  const receiver = await startTestServer(t, () => [200, "thanks for the test"]);
  await getLink(portal, "Add the first endpoint").click();
  await getInput(portal, "Endpoint URL").fill(`${receiver.url}/hooks`);
  await getButton(portal, "Add endpoint").click();

  await getLink(portal, "Send a test").click();
  await getButton(portal, "Send test").click();
  await portal.getByText("thanks for the test").waitFor();
  assert.equal(receiver.requests[0].headers["x-webhook-type"], "recapito.test");

  receiver.respond = () => [500, "the orders table is locked"];
  const event = await service.publish(tenant, { type: "order.paid", data: { order: 42 } });
  await service.waitForDeadLetters(tenant, 1);
  await portal.getByRole("link", { name: "Dead letters" }).click();
  await getLink(portal, "order.paid").click();
  await portal.getByText("The endpoint returned 500 Internal Server Error.").waitFor();
  await portal.getByText("the orders table is locked").first().waitFor();

  // The response is blocked until the page has loaded, so only live refresh can show the Delivered status.
  let resolveResponse;
  const pendingResponse = new Promise((resolve) => (resolveResponse = resolve));
  receiver.respond = () => pendingResponse;
  await getButton(portal, "Redrive").click();
  await portal.getByText("Queued to be sent again.").waitFor();
  resolveResponse([200, "ok"]);
  await getBadge(portal, "Delivered").waitFor();
  assert.equal(receiver.requests.at(-1).headers["x-webhook-id"], event.id);
}

test("a customer adds an endpoint, tests it and redrives a dead letter", async (t) => {
  const page = await openPage(t, browser);
  await openPortal(page, await service.createPortalLink("plain"));
  await runCustomerWorkflow(t, page, "plain");
});

test("the preview follows the expression as it is typed", async (t) => {
  const page = await openPage(t, browser);
  const receiver = await startTestServer(t, () => [200, "ok"]);
  await service.callAPI("POST", "/v1/tenants/transforms/subscriptions", { url: receiver.url, description: "Shop" });
  await openPortal(page, await service.createPortalLink("transforms"));
  await getLink(page, "Shop").click();
  await getLink(page, "Transform").click();
  await page.getByLabel("Format").selectOption("expression");
  const preview = page.getByRole("region", { name: "Preview" });

  await getInput(page, "Expression").fill("data.total");
  await preview.getByText("line 1, column 5: no such key: total").waitFor();
  await getInput(page, "Sample data").fill(`{"total": 19.90}`);
  await getInput(page, "Expression").fill(`{"sum": data.total}`);
  await preview.getByText(`"sum": 19.90`).waitFor();

  await getButton(page, "Save changes").click();
  await page.getByText("Changes saved.").waitFor();
  assert.equal(await getInput(page, "Expression").inputValue(), `{"sum": data.total}`);
  assert.equal(receiver.requests.length, 0);
});

test("the customer workflow works in a cross-site frame", async (t) => {
  const portalLink = await service.createPortalLink("framed");
  const host = await startTestServer(t, () => buildFrameResponse(portalLink));
  await service.callAPI("PUT", "/v1/portal-settings", { frame_origins: [host.crossSiteURL] });
  const page = await openPage(t, browser);
  await page.goto(host.crossSiteURL);
  await runCustomerWorkflow(t, page.frameLocator("iframe"), "framed");
  const [cookie] = await page.context().cookies();
  assert.equal(cookie.partitionKey, "http://localhost");
});

test("an origin that is not in frame_origins cannot embed the portal", async (t) => {
  const portalLink = await service.createPortalLink("unlisted");
  const host = await startTestServer(t, () => buildFrameResponse(portalLink));
  const page = await openPage(t, browser, { expected: /frame-ancestors/ });
  const cspViolation = page.waitForEvent("console", (message) => message.text().includes("frame-ancestors"));
  await page.goto(host.crossSiteURL);
  await cspViolation;
  assert.deepEqual(await page.context().cookies(), []);
});

test("the portal token is removed from the URL and history, and appears in no request URL, cookie or log", async (t) => {
  const portalLink = await service.createPortalLink("token");
  const token = new URL(portalLink).hash.slice(1);
  const page = await openPage(t, browser);
  const sent = [];
  page.on("request", (request) => sent.push(request.url().split("#")[0], request.headers().referer));
  await openPortal(page, portalLink);

  const history = await (await page.context().newCDPSession(page)).send("Page.getNavigationHistory");
  const sources = { sent, history: history.entries.map((entry) => entry.url), cookies: await page.context().cookies(), log: service.getLog() };
  assert.equal(page.url(), `${service.url}/portal/token/endpoints`);
  for (const [name, content] of Object.entries(sources)) assert.ok(!JSON.stringify(content).includes(token), `the token appears in ${name}`);
});

test("concurrent portal sessions of two tenants are isolated", async (t) => {
  const first = await openPage(t, browser);
  await openPortal(first, await service.createPortalLink("north"));
  await getLink(first, "Add endpoint").click();
  const second = await first.context().newPage();
  await openPortal(second, await service.createPortalLink("north-east"));
  await getLink(second, "Add endpoint").click();

  const receiver = await startTestServer(t);
  for (const [page, tenant] of [[first, "north"], [second, "north-east"]]) {
    await getInput(page, "Endpoint URL").fill(`${receiver.url}/${tenant}`);
    await getButton(page, "Add endpoint").click();
    await page.getByText("Endpoint added.").waitFor();
    const { items } = await service.callAPI("GET", `/v1/tenants/${tenant}/subscriptions`);
    assert.deepEqual(items.map(({ url }) => url), [`${receiver.url}/${tenant}`]);
  }
});

test("markup in a URL, description, tag, payload or response is escaped", async (t) => {
  const markup = `"><img src=x onerror=alert(1)><b id=injected>bold</b>`;
  const receiver = await startTestServer(t, () => [500, markup]);
  const url = `${receiver.url}/?q="><b/id=injected>`;
  await service.subscribe("markup", { url, description: markup, id: "shop" });
  await service.publish("markup", { type: "order.paid", data: { [markup]: markup }, tags: [markup] });
  await service.waitForDeadLetters("markup", 1);

  const page = await openPage(t, browser);
  const expectEscaped = async (selector, text) => {
    await page.locator(selector, { hasText: text }).first().waitFor();
    assert.equal(await page.locator("#injected, main img").count(), 0);
  };
  await openPortal(page, await service.createPortalLink("markup"));
  await expectEscaped("td a", markup);
  await expectEscaped("td small", url);
  await getLink(page, "Deliveries").click();
  await getLink(page, "order.paid").click();
  await expectEscaped("pre.response", markup);
  await expectEscaped("pre .string", markup.slice(1));
  await page.locator("a.chip").click();
  await expectEscaped("td", markup);
  assert.equal(await getInput(page, "Id, tag or payload").inputValue(), markup);
});

test("a cross-origin form submission is rejected", async (t) => {
  const receiver = await startTestServer(t);
  await service.subscribe("forged", { url: receiver.url, id: "shop" });
  const form = `<link rel="icon" href="data:,"><form method="post" action="${service.url}/portal/forged/endpoints/shop/delete"><button>Go</button></form>`;
  const other = await startTestServer(t, () => [200, form]);
  const page = await openPage(t, browser, { expected: /status of 403/ });
  await openPortal(page, await service.createPortalLink("forged"));
  // Another port on the same host is same-site, so the browser sends the session cookie.
  for (const origin of [other.url, other.crossSiteURL]) {
    await page.goto(origin);
    await getButton(page, "Go").click();
    await page.getByText("submitted from another site").waitFor();
  }
  await service.callAPI("GET", "/v1/tenants/forged/subscriptions/shop");
});

test("revoking a link ends the session of an open page, and a new link starts a new session", async (t) => {
  const page = await openPage(t, browser, { expected: /status of 401/ });
  const revoked = await service.createPortalLink("revoked");
  await openPortal(page, revoked);
  await getLink(page, "Deliveries").click();
  await getHeading(page, "Deliveries").waitFor();
  await service.callAPI("DELETE", "/v1/tenants/revoked/portal-links");
  await getHeading(page, "This session has ended").waitFor();

  await page.goto(revoked, { waitUntil: "commit" });
  await getHeading(page, "This session has ended").waitFor();
  await openPortal(page, await service.createPortalLink("revoked"));
});

test("an expired link and another tenant's portal are both rejected", async (t) => {
  const page = await openPage(t, browser, { expected: /status of 401/ });
  const { url, expires_at: expiresAt } = await service.callAPI("POST", "/v1/tenants/expired/portal-links", { expires_in: "1s" });
  await openPortal(page, await service.createPortalLink("neighbour"));
  await waitUntil("the link to expire", () => Date.now() > Date.parse(expiresAt));
  for (const pageURL of [url, `${service.url}/portal/expired/endpoints`]) {
    await page.goto(pageURL, { waitUntil: "commit" });
    await getHeading(page, "This session has ended").waitFor();
  }
});

test("any brand colour has sufficient contrast in the light and dark colour schemes", async (t) => {
  const receiver = await startTestServer(t);
  await service.subscribe("colours", { url: receiver.url, id: "shop" });
  const page = await openPage(t, browser);
  await openPortal(page, await service.createPortalLink("colours"));
  for (const [color, rgb] of [["#ffff00", "255, 255, 0"], ["#00ff00", "0, 255, 0"], ["#0000ff", "0, 0, 255"], ["#777777", "119, 119, 119"]]) {
    await service.callAPI("PUT", "/v1/portal-settings", { color });
    await page.goto(`${service.url}/portal/colours/endpoints`);
    assert.equal(await getLink(page, "Add endpoint").evaluate((element) => getComputedStyle(element).backgroundColor), `rgb(${rgb})`);
    assert.deepEqual(await findViolations(page, ["color-contrast"]), [], color);
    await page.goto(`${service.url}/portal/colours/endpoints/shop`);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      assert.deepEqual(await findViolations(page, ["color-contrast"]), [], `${color} in ${colorScheme}`);
    }
  }
  // Negative control: axe-core detects insufficient contrast in an oklch() colour.
  await page.evaluate(() => document.documentElement.style.setProperty("--accent", "oklch(0.9 0.1 100)"));
  assert.equal((await findViolations(page, ["color-contrast"])).length, 1);
});
