// Progressive enhancement: only the portal login page requires this script.
"use strict";

const queryAll = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Removes the portal token from the URL fragment and the history, then posts it. */
function submitPortalToken() {
  const form = document.querySelector("[data-portal-login]");
  const token = location.hash.slice(1);
  if (!form || !token) return;
  history.replaceState(null, "", location.pathname);
  document.body.hidden = true;
  form.elements.token.value = token;
  form.submit();
}

/** Removes the notice query parameter, so that a reload does not show the notice again. */
function removeNoticeParameter() {
  const url = new URL(location.href);
  if (!url.searchParams.has("notice")) return;
  url.searchParams.delete("notice");
  history.replaceState(null, "", url);
}

/** Makes the history entry of a redisplayed form a GET of the form's page, so that Back and reload do not need a POST. */
function replacePostInHistory() {
  if (!document.documentElement.hasAttribute("data-redisplayed-form") || !document.referrer.startsWith(`${location.origin}/`)) return;
  history.replaceState(null, "", document.referrer);
}

/** Gives the forms of a page from the back/forward cache a new token, so that submitting one is a new action. */
function renewFormTokens({ persisted }) {
  if (!persisted) return;
  for (const input of queryAll("form:not(.job) [name=form_token]")) input.value = crypto.getRandomValues(new Uint32Array(4)).join("-");
}

/** Shows the controls that require this script, and updates the state of the live toggle. */
function updateControls() {
  for (const button of queryAll("[data-copy]")) button.hidden = !navigator.clipboard;
  for (const button of queryAll("[data-live-toggle]")) {
    button.hidden = false;
    button.ariaPressed = String(liveRefreshEnabled);
    button.textContent = document.body.classList.contains("stale") ? "Stale" : "Live";
  }
}

async function fetchPage(url, options) {
  const response = await fetch(url, options);
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

const REFRESH_TIMEOUT_MS = 8000;
let liveRefreshEnabled = true;
let refreshedAt = new Date();

/** Shows or hides the banner that says that the latest refresh failed. */
function setStale(isStale) {
  if (!isStale) refreshedAt = new Date();
  const banner = document.querySelector("[data-stale-banner]");
  const time = `${refreshedAt.toISOString().slice(11, 19)} UTC`;
  // Rewriting the text would make a screen reader repeat the alert.
  if (isStale && banner.hidden) banner.querySelector("time").textContent = time;
  banner.hidden = !isStale;
  document.body.classList.toggle("stale", isStale);
  updateControls();
}

/** Replaces each data-live and data-live-dependent region that differs in page, apart from its form tokens. */
function replaceLiveRegions(page) {
  const getMarkup = (region) => region.outerHTML.replaceAll(/name="form_token" value="[^"]*"/g, "");
  if (!page.getElementById("tenant-missing")) document.getElementById("tenant-missing")?.remove();
  for (const region of queryAll("[data-live], [data-live-dependent]")) {
    const latest = page.getElementById(region.id);
    if (!latest || hasFocusOrSelection(region) || getMarkup(latest) === getMarkup(region)) continue;
    const hadFocus = region.contains(document.activeElement);
    region.replaceWith(latest);
    updateControls();
    if (hadFocus) latest.querySelector("[data-live-toggle]")?.focus();
  }
}

function hasFocusOrSelection(region) {
  const selection = getSelection();
  const hasFocus = region.contains(document.activeElement) && !document.activeElement.matches("[data-live-toggle]");
  return hasFocus || (!selection.isCollapsed && selection.containsNode(region, true));
}

/**
 * Polls while the page has a data-live region.
 * delayMs starts low because a page often loads just before a delivery completes.
 */
async function refreshLiveRegions(delayMs = 500) {
  await new Promise((resolve) => setTimeout(resolve, delayMs));
  // A page with a form error may be the response to a POST, which a GET cannot reproduce.
  if (!document.querySelector("[data-live]") || document.querySelector(".form-error")) return;
  if (liveRefreshEnabled && !document.hidden && !queryAll("[data-live]").every(hasFocusOrSelection)) {
    try {
      const { response, page } = await fetchPage(location.href, { signal: AbortSignal.timeout(REFRESH_TIMEOUT_MS) });
      // The session has ended, or what the page shows was deleted.
      if (response.redirected || [401, 404].includes(response.status)) return location.reload();
      if (response.ok) replaceLiveRegions(page);
      setStale(!response.ok);
    } catch {
      setStale(true);
    }
  }
  refreshLiveRegions(Math.min(delayMs * 2, 4000));
}

const showContinueButton = () => document.querySelector("[data-continue]")?.removeAttribute("data-continue");

/** Submits a bulk job's form repeatedly until the job completes. If a request fails, the Continue button is shown. */
async function runBulkJob() {
  // After Stop, Back must not resume a job by itself.
  if (performance.getEntriesByType("navigation")[0]?.type === "back_forward") return showContinueButton();
  let unloading = false;
  addEventListener("beforeunload", () => (unloading = true));
  for (let form; !unloading && (form = document.querySelector("[data-continue]")); ) {
    const inputs = new URLSearchParams(new FormData(form));
    try {
      const isPost = form.method === "post";
      const { page } = await fetchPage(isPost ? form.action : `${form.action}?${inputs}`, isPost ? { method: "POST", body: inputs } : {});
      const next = page.querySelector("[data-continue]");
      replaceLiveRegions(page);
      if (next) {
        // Keep the button elements: replacing them would lose a click on Stop.
        queryAll(":scope > :not(.actions)", form).forEach((child) => child.remove());
        form.prepend(...queryAll(":scope > :not(.actions)", next));
      } else {
        document.querySelector("main").replaceWith(page.querySelector("main"));
      }
    } catch {
      showContinueButton();
    }
  }
  showContinueButton();
}

async function copyToClipboard(button) {
  const source = document.getElementById(button.dataset.copy);
  const label = button.querySelector("span");
  try {
    await navigator.clipboard.writeText(source.textContent);
    label.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(source); // a frame may lack the clipboard-write permission
    label.textContent = "Selected";
  }
  setTimeout(() => (label.textContent = "Copy"), 2000);
}

function updateSelection({ target }) {
  const form = target.closest("[data-selection]");
  if (!form) return;
  const checkboxes = queryAll("[name=ids]", form);
  const selectAll = form.querySelector("[data-select-all]");
  if (target === selectAll) checkboxes.forEach((checkbox) => (checkbox.checked = selectAll.checked));
  const selectedCount = checkboxes.filter((checkbox) => checkbox.checked).length;
  selectAll.checked = selectedCount === checkboxes.length;
  selectAll.indeterminate = selectedCount > 0 && !selectAll.checked;
  form.querySelector("[data-selected]").textContent = `${selectedCount} selected`;
}

let previewTimer;

/** After a pause in typing, submits a data-preview form in the background and replaces the region that it names. */
function schedulePreview({ target }) {
  const form = target.closest("[data-preview]");
  if (!form) return;
  clearTimeout(previewTimer);
  const timer = (previewTimer = setTimeout(async () => {
    try {
      const { page } = await fetchPage(form.action, { method: "POST", body: new URLSearchParams(new FormData(form)) });
      const latest = page.getElementById(form.dataset.preview);
      if (latest && timer === previewTimer) document.getElementById(latest.id).replaceWith(latest);
    } catch {
      // Network error: the Preview button reports it.
    }
  }, 300));
}

addEventListener("input", schedulePreview);
addEventListener("hashchange", submitPortalToken);
addEventListener("change", updateSelection);
addEventListener("pageshow", renewFormTokens);
addEventListener("click", ({ target }) => {
  const copyButton = target.closest("[data-copy]");
  if (copyButton) copyToClipboard(copyButton);
  if (target.closest("[data-live-toggle]")) {
    liveRefreshEnabled = !liveRefreshEnabled;
    updateControls();
  }
});

submitPortalToken();
replacePostInHistory();
removeNoticeParameter();
updateControls();
// The autofocus attribute has no effect in a cross-origin frame.
document.querySelector("[aria-invalid]")?.focus();
refreshLiveRegions();
runBulkJob();
