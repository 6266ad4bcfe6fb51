// Tells the backend how tall the window should be.

import * as backend from "./backend.js";
import { find } from "./dom.js";
import { isPadded, pointerIsInList } from "./steady.js";

const scroller = find("#scroller");
const dialog = find("#reset");
const menu = find("#menu");
/** The backend has the limit. */
const AS_TALL_AS_MAY_BE = 100_000;
/** Below a dialog, which may be lowered, and around a menu. */
const MARGIN = 16;

/** @returns {number} */
function wantedHeight() {
  if (document.querySelector(".cover[open]")) return AS_TALL_AS_MAY_BE;
  const rows = [...scroller.children].reduce((sum, part) => sum + part.getBoundingClientRect().height, 0);
  const frame = document.body.scrollHeight - document.body.clientHeight + innerHeight - scroller.clientHeight;
  // Growing would undo the scrolling, and move the row that is under the pointer.
  const mustStay = pointerIsInList() && (isPadded() || scroller.scrollTop > 0);
  return Math.max(mustStay ? innerHeight : frame + rows, dialog.getBoundingClientRect().bottom + MARGIN, menu.offsetHeight + MARGIN);
}

/** The window does not shrink from under the pointer, whose next click would land in another program. */
function fit() {
  const height = wantedHeight();
  if (height >= innerHeight || !document.documentElement.matches(":hover")) backend.fit(height, false);
}

/** @returns {Promise<void>} */
export const fitAnew = () => backend.fit(wantedHeight(), true);

/** To be called as the first page is drawn. */
export function keepFitted() {
  const observer = new ResizeObserver(fit);
  const parts = [...scroller.children, ...document.querySelectorAll("body > :not(#list), #plan-limits, #bar")];
  parts.forEach((part) => observer.observe(part));
  document.documentElement.addEventListener("mouseleave", () => backend.fit(wantedHeight(), false));
}
