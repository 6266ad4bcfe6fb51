// Holds the row under the pointer still, whatever comes and goes above it.

import { find } from "./dom.js";

const scroller = find("#scroller");
const list = find("#sessions");

/** @type {{ x: number, y: number } | null} */
let pointer = null;
/** @type {Element | null} */
let anchor = null;
let gapAbove = 0;
/** @type {() => void} */
let redrawFreely = () => {};

/** For when the pointer has left, or the person has asked for other rows. */
export function letRowsMove() {
  pointer = null;
  gapAbove = 0;
  list.style.paddingTop = list.style.minHeight = "";
  redrawFreely();
}

/** @param {() => void} redraw Called when the rows are free to move again. */
export function trackPointer(redraw) {
  redrawFreely = redraw;
  // The list can grow to under a pointer that was below it. WebKit may then report no move before a press.
  /** @param {MouseEvent} event */
  const follow = (event) => {
    pointer = { x: event.clientX, y: event.clientY };
  };
  document.addEventListener("mousemove", follow);
  document.addEventListener("mousedown", follow);
  scroller.addEventListener("mouseleave", letRowsMove);
  document.documentElement.addEventListener("mouseleave", letRowsMove);
}

/** @returns {Element | null} */
function pointedAt() {
  const hit = pointer && document.elementFromPoint(pointer.x, pointer.y);
  return scroller.contains(hit) ? hit : null;
}

/** @returns {boolean} */
export function pointerIsInList() {
  return pointedAt() !== null;
}

/** @returns {boolean} Whether the list is taller than its rows, to hold one still. */
export function isPadded() {
  return list.style.minHeight !== "";
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
export function isUnderPointer(element) {
  return element.contains(anchor);
}

/** @param {() => void} redraw */
export function keepingSteady(redraw) {
  anchor = pointedAt()?.closest(".task, .session-head, .session-details, .session, .heading") ?? null;
  const before = anchor?.getBoundingClientRect().top ?? 0;
  redraw();
  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
  if (shift === 0) return;
  // Scrolling takes up the shift. Where the list is too short for that, it is padded.
  const offset = scroller.scrollTop - gapAbove + shift;
  gapAbove = Math.max(0, -offset);
  list.style.paddingTop = `${gapAbove}px`;
  // The list holds even if the window is about to grow.
  list.style.minHeight = `calc(100vh + ${scroller.clientHeight - innerHeight + Math.max(0, offset)}px)`;
  scroller.scrollTop = Math.max(0, offset);
}
