// A search that one request cannot finish continues by itself.
import assert from "node:assert/strict";
import { after, test } from "node:test";
import { getButton, getLink, launchBrowser, openPage, signIn } from "./browser.js";
import { startService } from "./service.js";

const service = await startService();
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), service.stop()]));

// A page request examines at most 8,000 events of a tag that is combined with another filter.
const publishBatch = (type, count) => service.callAPI("POST", "/v1/tenants/acme/events/batch", { events: Array(count).fill({ type, tags: ["all"], data: 1 }) });
await publishBatch("rare.old", 1);
for (let i = 0; i < 18; i++) await publishBatch("common", 500);
await publishBatch("rare.new", 1);
const searchURL = (type) => `${service.url}/console/tenants/acme/events?tag=all&type=${type}`;

test("a search adds rows until the history ends", async (t) => {
  const page = await openPage(t, browser);
  await signIn(page, service);
  for (const [type, expected] of [["rare.*", ["rare.new", "rare.old"]], ["rare.old", ["rare.old"]], ["absent", []]]) {
    await page.goto(searchURL(type));
    await page.locator("[data-search-progress]").waitFor({ state: "detached" });
    assert.deepEqual(await page.locator("tbody .row-link").allTextContents(), expected);
    assert.equal(await page.getByText("No results found").count(), expected.length === 0 ? 1 : 0);
  }
});

test("a stopped search can be continued", async (t) => {
  const page = await openPage(t, browser);
  await signIn(page, service);
  await page.route(/cursor=/, () => {}, { times: 1 });
  await page.goto(searchURL("rare.old"));
  await getButton(page, "Stop").click();
  await getLink(page, "Continue search").click();
  await getLink(page, "rare.old").waitFor();
});
