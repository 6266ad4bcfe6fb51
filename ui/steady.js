// Holds the row under the pointer still, whatever comes and goes above it.

import { find } from "./dom.js";

const scroller = find("#scroller");
const list = find("#sessions");

/** @type {{ x: number, y: number } | null} */
let pointer = null;
/** @type {Element | null} */
let anchor = null;
let gapAbove = 0;

/** @param {() => void} onLeave Called when the rows are free to move again. */
export function trackPointer(onLeave) {
  scroller.addEventListener("mousemove", (event) => {
    pointer = { x: event.clientX, y: event.clientY };
  });
  scroller.addEventListener("mouseleave", () => {
    pointer = null;
    gapAbove = 0;
    list.style.paddingTop = list.style.minHeight = "";
    onLeave();
  });
}

/** @returns {boolean} */
export function pointerIsInList() {
  return pointer !== null;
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
  const hit = pointer && document.elementFromPoint(pointer.x, pointer.y);
  anchor = hit?.closest(".task, .session-head, .session, .heading") ?? null;
  const before = anchor?.getBoundingClientRect().top ?? 0;
  redraw();
  const shift = anchor?.isConnected ? anchor.getBoundingClientRect().top - before : 0;
  if (shift === 0) return;
  // Scrolling takes up the shift. Where the list is too short for that, it is padded.
  const offset = scroller.scrollTop - gapAbove + shift;
  gapAbove = Math.max(0, -offset);
  list.style.paddingTop = `${gapAbove}px`;
  list.style.minHeight = `${scroller.clientHeight + Math.max(0, offset)}px`;
  scroller.scrollTop = Math.max(0, offset);
}
