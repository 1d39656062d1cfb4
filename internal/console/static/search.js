
/** Adds the rows of page's list to the document's, and replaces the list's footer. */
function appendSearchResults(page) {
  const [footer, nextFooter] = [document, page].map((root) => root.querySelector("[data-list-footer]"));
  const [list, nextList] = [footer.parentElement, nextFooter.parentElement];
  const rows = queryAll("tbody tr", nextList);
  if (rows.length > 0 && !list.querySelector("tbody")) {
    list.prepend(...queryAll(":scope > :not([data-list-footer])", nextList));
  } else {
    list.querySelector("tbody")?.append(...rows);
  }
  if (!nextFooter.querySelector("[data-search-progress]")) return footer.replaceWith(nextFooter);
  // Keep the button: replacing it would lose a click on Stop.
  footer.querySelector("[role=status]").textContent = nextFooter.querySelector("[role=status]").textContent;
  footer.querySelector("[data-search-link]").href = nextFooter.querySelector("[data-search-link]").href;
}

/** Continues a search until it has a page of rows, reaches the end of the history, fails, or is stopped. */
async function continueSearch() {
  const panel = document.querySelector("[data-search-progress]");
  if (!panel) return;
  const [progress, link, stopButton] = queryAll("progress, [data-search-link], [data-search-stop]", panel);
  const controller = new AbortController();
  const setRunning = (isRunning) => ([progress.hidden, stopButton.hidden, link.hidden] = [!isRunning, !isRunning, isRunning]);
  stopButton.onclick = () => controller.abort();
  setRunning(true);
  try {
    while (panel.isConnected) {
      const { response, page } = await fetchPage(link.href, { signal: controller.signal });
      if (!response.ok) break;
      appendSearchResults(page);
    }
  } catch {
    // Stopped, or a network error: the link continues the search.
  }
  setRunning(false);
}

continueSearch();
