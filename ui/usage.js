// What the days in the history have cost, on a page that covers the list.

import * as backend from "./backend.js";
import { find, fromTemplate, inOrder, setLines, setText, showText } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ (find("#usage"));

export async function openUsage() {
  draw(await backend.usage());
  if (!dialog.open) dialog.showModal();
}

/** Does nothing while the page is closed. */
export async function refreshUsage() {
  if (dialog.open) draw(await backend.usage());
}

/** @param {import("./types").UsagePage} page */
function draw(page) {
  find("#usage-figures").hidden = !page.total;
  find("#usage-empty").hidden = Boolean(page.total);
  setText(find("#usage-total"), page.total ?? "");
  setText(find("#usage-typed"), page.typed);
  setText(find("#usage-background"), page.background);
  setLines(find("#usage-limits"), page.limits);
  drawBars(find("#usage-days"), page.days);
  drawBars(find("#usage-projects"), page.projects);
  drawBars(find("#usage-tasks"), page.tasks);
  showText(find("#usage-problems"), page.problems.join(" "));
}

/**
 * @param {HTMLElement} section
 * @param {import("./types").UsageBar[]} bars
 */
function drawBars(section, bars) {
  section.hidden = bars.length === 0;
  const rows = bars.map(({ name, detail, tokens, money, typed, background }) => {
    const row = fromTemplate("#usage-bar-template");
    setText(find("bdi", row), name);
    find("bdi", row).title = inOrder(name);
    showText(find(".detail", row), detail);
    setText(find(".amount", row), [tokens, money].filter(Boolean).join(" · "));
    find(".typed", row).setAttribute("width", String(typed));
    find(".background", row).setAttribute("x", String(typed));
    find(".background", row).setAttribute("width", String(background));
    return row;
  });
  find("ul", section).replaceChildren(...rows);
}

find("#usage-close").addEventListener("click", () => dialog.close());
