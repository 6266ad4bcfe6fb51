// The keyboard, where the focused control does not use it itself.

import * as backend from "./backend.js";
import { find } from "./dom.js";
import { filterField } from "./filter.js";

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (find("#history").hasAttribute("open")) moveFocus(event, find("#history"));
  if (document.querySelector("dialog[open]")) return;
  const isTyped = (/^\S$/u.test(event.key) || event.key === "Backspace") && !event.ctrlKey && !event.altKey && !event.metaKey;
  if (event.key === "Escape" && filterField.value) clearFilter();
  else if (event.key === "Escape" || (event.ctrlKey && event.key === "w")) backend.close();
  else if (event.ctrlKey && event.key === "q") backend.quit();
  else if (isTyped && event.target !== filterField) {
    // The key then goes to the field. A slash only takes the focus there.
    filterField.focus();
    if (event.key === "/") event.preventDefault();
  } else moveFocus(event, find("#list"));
}

function clearFilter() {
  filterField.value = "";
  filterField.dispatchEvent(new Event("input"));
}

/**
 * Up and Down go from control to control, and Page Up and Page Down from session to session.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} area
 */
function moveFocus(event, area) {
  const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 1, PageUp: -1 }[event.key];
  if (!step) return;
  const all = /** @type {HTMLElement[]} */ ([...area.querySelectorAll("button, input")]).filter((control) => control.offsetParent);
  if (step < 0) all.reverse();
  const ahead = all.slice(all.findIndex((control) => control === document.activeElement) + 1);
  ahead.find((control) => event.key.startsWith("Arrow") || control.matches(".opener"))?.focus();
  event.preventDefault();
}
