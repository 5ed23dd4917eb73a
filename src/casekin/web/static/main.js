// Shows the page that the address names. A page is an `element` and an `update(params, signal)`.

import { current, hasQuery, link } from "./address.js";
import { takeToken } from "./api.js";
import { collection, loadCollection, watchCollection } from "./collection.js";
import { fill, shortcutOf } from "./dom.js";
import { sentence } from "./format.js";
import { listenForFiles, pickFiles } from "./intake.js";
import { auditPage } from "./pages/audit.js";
import { collectionPage } from "./pages/collection.js";
import { evaluationPage } from "./pages/evaluation.js";
import { mapPage } from "./pages/map.js";
import { searchPage } from "./pages/search.js";
import { startPage } from "./pages/start.js";
import { empty, failure, toast } from "./parts/states.js";

const PAGES = new Map([
  ["search", searchPage],
  ["collection", collectionPage],
  ["map", mapPage],
  ["evaluation", evaluationPage],
  ["audit", auditPage],
]);

const main = document.querySelector("main");
const help = document.getElementById("help");
let shown = null;
let updating = new AbortController();

async function show() {
  updating.abort();
  const { signal } = (updating = new AbortController());
  const { page, params } = current();
  const name = PAGES.has(page) ? page : "search";
  markTab(name);
  try {
    if (!collection.info) await loadCollection();
    signal.throwIfAborted();
    if (!collection.methods.length) {
      shown = null;
      const cure = "Add some with `casekin index FOLDER`. They will appear here by themselves.";
      fill(main, empty("The index holds no images yet", cure));
      return;
    }
    const make = name === "search" && !hasQuery(params) ? startPage : PAGES.get(name);
    if (shown?.make !== make) {
      shown = { make, ...make() };
      fill(main, shown.element);
    }
    await shown.update(params, signal);
  } catch (error) {
    if (signal.aborted) return;
    shown = null;
    fill(main, failure(error, show));
  }
}

function markTab(name) {
  document.title = `${sentence(name)} · casekin`;
  for (const tab of document.querySelectorAll("[data-page]")) {
    tab.href = link({ compare: null }, tab.dataset.page);
    tab.ariaCurrent = tab.dataset.page === name ? "page" : null;
  }
}

document.getElementById("open").addEventListener("click", pickFiles);
document.getElementById("show-help").addEventListener("click", () => help.showModal());
help.querySelector("button").addEventListener("click", () => help.close());
addEventListener("keydown", (event) => {
  const key = shortcutOf(event);
  if (!key || help.open) return;
  if (key === "o") pickFiles();
  else if (key === "?") help.showModal();
  else shown?.onShortcut?.(key);
});
addEventListener("hashchange", show);

takeToken();
listenForFiles();
show();
watchCollection((indexChanged) => {
  if (indexChanged) toast("The index has changed, and this page with it.");
  shown = null;
  show();
});
