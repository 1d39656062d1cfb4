import assert from "node:assert/strict";
import { existsSync, readFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const axeFile = new URL(import.meta.resolve("axe-core/axe.min.js"));

function findChromium() {
  const names = ["chromium", "chromium-browser", "google-chrome"];
  const candidates = process.env.PATH.split(delimiter).flatMap((directory) => names.map((name) => join(directory, name)));
  const found = process.env.RECAPITO_TEST_BROWSER ?? candidates.find((path) => existsSync(path));
  assert.ok(found, "Chromium not found on PATH; install it, or set RECAPITO_TEST_BROWSER to its path");
  return found;
}

export function launchBrowser() {
  return chromium.launch({
    executablePath: findChromium(),
    // With third-party cookies blocked, an embedded portal works only if its session cookie is partitioned.
    args: ["--test-third-party-cookie-phaseout", "--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE localhost, EXCLUDE 127.0.0.1"],
  });
}

/** Opens a page in a new browser context. The test fails on any console error that does not match the `expected` pattern. */
export async function openPage(t, browser, { expected, ...options } = {}) {
  const context = await browser.newContext(options);
  const errors = [];
  context.on("console", (message) => message.type() === "error" && errors.push(`${message.text()} at ${message.location().url}`));
  context.on("weberror", (failure) => errors.push(String(failure.error())));
  t.after(async () => {
    await context.close();
    assert.deepEqual(errors.filter((error) => !expected?.test(error)), []);
  });
  return context.newPage();
}

export const getButton = (page, name) => page.getByRole("button", { name, exact: true });
export const getLink = (page, name) => page.getByRole("link", { name, exact: true });
export const getInput = (page, label) => page.getByLabel(label, { exact: true });
export const getHeading = (page, name) => page.getByRole("heading", { name, exact: true });
export const getBadge = (page, label) => page.locator(".badge", { hasText: label }).first();

export async function signIn(page, service, key = service.key) {
  await page.goto(`${service.url}/console`);
  await getInput(page, "API key").fill(key);
  await page.keyboard.press("Enter");
  await getButton(page, "Sign out").waitFor();
}

export async function openPortal(page, portalLink) {
  await page.goto(portalLink, { waitUntil: "commit" });
  await getHeading(page, "Endpoints").waitFor();
}

/** Returns axe-core's violations of any impact, one string each. It runs the rules in `runOnly`, or all rules by default. */
export async function findViolations(page, runOnly) {
  if (!(await page.evaluate(() => "axe" in globalThis))) await page.evaluate(readFileSync(axeFile, "utf8"));
  const results = await page.evaluate((options) => globalThis.axe.run(options), { runOnly, resultTypes: ["violations"], preload: false });
  return results.violations.map(({ id, impact, nodes }) => `${impact} ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
}
