import assert from "node:assert/strict";
import { after, test } from "node:test";
import { findViolations, getButton, getHeading, getInput, getLink, launchBrowser, openPage, signIn } from "./browser.js";
import { startProvider } from "./provider.js";
import { startService } from "./service.js";

const provider = await startProvider({ "ada@example.com": ["staff", "webhook-admins"], "eve@example.com": ["sales"] });
const service = await startService(...provider.flags, "--oidc-role", "webhook-admins=admin");
const browser = await launchBrowser();
after(() => Promise.all([browser.close(), service.stop(), provider.stop()]));

async function signInAtProvider(page, email) {
  await getLink(page, "Sign in with SSO").click();
  await getInput(page, "Email").fill(email);
  assert.equal(new URL(page.url()).origin, provider.issuer);
  await getButton(page, "Continue").click();
}

// openPage fails the test on a CSP violation, and a cookie that SameSite withholds would end on the sign-in page.
test("a person signs in at a cross-site provider, returns to the requested page and is named in the audit log", async (t) => {
  const page = await openPage(t, browser);
  await page.goto(`${service.url}/console/keys`);
  assert.deepEqual(await findViolations(page), []);
  await signInAtProvider(page, "ada@example.com");
  await getHeading(page, "API keys").waitFor();
  assert.equal(page.url(), `${service.url}/console/keys`);
  await page.getByText("ada@example.com", { exact: true }).waitFor();
  assert.deepEqual((await page.context().cookies()).map(({ name }) => name), ["recapito_session"]);

  await getInput(page, "Name").fill("deploy");
  await getButton(page, "Create key").click();
  await page.getByText(/^rk_/).waitFor();
  const { items: entries } = await service.callAPI("GET", "/v1/audit?actor=ada@example.com");
  assert.deepEqual(entries.map(({ action, actor }) => `${action} by ${actor.type}`), ["api_key.created by user", "session.started by user"]);

  await getButton(page, "Sign out").click();
  await getHeading(page, "Sign in").waitFor();
  await page.goto(`${service.url}/console/keys`);
  await getHeading(page, "Sign in").waitFor();
});

test("a person with no mapped group is denied, and an API key still signs in", async (t) => {
  const page = await openPage(t, browser, { expected: /status of 403/ });
  await page.goto(`${service.url}/console`);
  await signInAtProvider(page, "eve@example.com");
  await page.getByRole("alert").getByText("eve@example.com is in no group").waitFor();
  assert.deepEqual(await findViolations(page), []);
  assert.deepEqual(await page.context().cookies(), []);
  await signIn(page, service);
});
