// The keyboard, where the focused control does not use it itself.

import * as backend from "./backend.js";
import { find } from "./dom.js";
import { openHistory } from "./history.js";

/** @param {KeyboardEvent} event */
export function onKey(event) {
  if (find("#history").hasAttribute("open")) moveFocus(event, find("#history"));
  if (document.querySelector("dialog[open]")) return;
  if (event.key === "Escape" || (event.ctrlKey && event.key === "w")) backend.close();
  else if (event.ctrlKey && event.key === "q") backend.quit();
  else if (/^\S$/u.test(event.key) && !event.ctrlKey && !event.altKey && !event.metaKey) {
    openHistory(event.key === "/" ? "" : event.key);
    event.preventDefault();
  } else moveFocus(event, find("#list"));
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
