// Tells the backend how tall the window should be.

import * as backend from "./backend.js";
import { find } from "./dom.js";
import { isFiltering } from "./filter.js";
import { isPadded, pointerIsInList } from "./steady.js";

const scroller = find("#scroller");
const dialogs = [find("#reset"), find("#everything")];
const menu = find("#menu");
/** The least for a page that covers the list. */
const PAGE_HEIGHT = 620;
/** Below a dialog, which may be lowered, and around a menu. */
const MARGIN = 16;

/** @returns {number} */
function wantedHeight() {
  if (document.querySelector(".cover[open]")) return Math.max(PAGE_HEIGHT, innerHeight);
  const rows = [...scroller.children].reduce((sum, part) => sum + part.getBoundingClientRect().height, 0);
  const frame = document.body.scrollHeight - document.body.clientHeight + innerHeight - scroller.clientHeight;
  // The window keeps its height while the person types, since the pointer may be below the rows that are left.
  if (isFiltering()) return Math.max(innerHeight, frame + rows);
  // Growing would undo the scrolling, and move the row that is under the pointer.
  const mustStay = pointerIsInList() && (isPadded() || scroller.scrollTop > 0);
  const dialogBottoms = dialogs.map((dialog) => dialog.getBoundingClientRect().bottom + MARGIN);
  return Math.max(mustStay ? innerHeight : frame + rows, ...dialogBottoms, menu.offsetHeight + MARGIN);
}

/** The window does not shrink from under the pointer, whose next click would land in another program. */
function fit() {
  const height = wantedHeight();
  if (height >= innerHeight || !document.documentElement.matches(":hover")) backend.fit(height, "rows_changed");
}

/** @returns {Promise<void>} */
export const fitAnew = () => backend.fit(wantedHeight(), "asked");

/** To be called once the first page has been drawn. */
export function keepFitted() {
  backend.fit(wantedHeight(), "opening");
  const observer = new ResizeObserver(fit);
  const parts = [...scroller.children, ...document.querySelectorAll("body > :not(#list), #bar")];
  parts.forEach((part) => observer.observe(part));
  document.documentElement.addEventListener("mouseleave", () => backend.fit(wantedHeight(), "rows_changed"));
}
