// What has finished, on a page that covers the list. Typing filters them.

import * as backend from "./backend.js";
import { find, showText } from "./dom.js";
import { sessionRow } from "./session.js";

const dialog = /** @type {HTMLDialogElement} */ (find("#history"));
const filter = /** @type {HTMLInputElement} */ (find("#history-filter"));
const list = find("#entries");
/** @type {Map<string, ReturnType<typeof sessionRow>>} */
let rows = new Map();
let isReading = false;
let isOutdated = false;

/** @param {string} text What has been typed so far. */
export function openHistory(text = "") {
  filter.value = text;
  if (!dialog.open) dialog.showModal();
  filter.focus();
  filter.setSelectionRange(text.length, text.length);
  refreshHistory();
}

/** Does nothing while the page is closed. One reading runs at a time, and the last is of the latest filter. */
export async function refreshHistory() {
  isOutdated = true;
  if (isReading) return;
  isReading = true;
  try {
    while (isOutdated && dialog.open) {
      isOutdated = false;
      draw(await backend.history(filter.value));
    }
  } finally {
    isReading = false;
  }
}

/** @param {import("./types").HistoryPage} page */
function draw({ entries, note, problems }) {
  const before = rows;
  rows = new Map();
  for (const entry of entries) {
    const id = `${entry.key} ${entry.past?.at}`;
    const row = before.get(id) ?? sessionRow(entry);
    rows.set(id, row);
    row.update(entry);
  }
  for (const [id, { element }] of before) if (!rows.has(id)) element.remove();
  [...rows.values()].forEach(({ element }, index) => {
    if (list.children[index] !== element) list.insertBefore(element, list.children[index] ?? null);
  });
  showText(find("#history-note"), [note, ...problems].filter(Boolean).join(" "));
}

filter.addEventListener("input", refreshHistory);
// Typing goes on filtering after the arrows have moved into the list.
dialog.addEventListener("keydown", ({ key, ctrlKey, metaKey }) => {
  if ((/^\S$/u.test(key) || key === "Backspace") && !ctrlKey && !metaKey) filter.focus();
});
dialog.addEventListener("close", () => draw({ entries: [], note: null, problems: [] }));
find("#history-close").addEventListener("click", () => dialog.close());
