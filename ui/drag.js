// Moves the window by its header.

import * as backend from "./backend.js";

/** A pointer that strays less than this is only clicking. */
const THRESHOLD_PX = 4;

/** @param {HTMLElement} handle */
export function dragBy(handle) {
  /** @type {MouseEvent | null} */
  let press = null;
  handle.addEventListener("mousedown", (event) => {
    if (event.button === 0 && event.target instanceof Element && !event.target.closest("button, input")) press = event;
  });
  document.addEventListener("mouseup", () => (press = null));
  document.addEventListener("mousemove", ({ clientX, clientY }) => {
    if (!press || Math.hypot(clientX - press.clientX, clientY - press.clientY) < THRESHOLD_PX) return;
    press = null;
    backend.drag();
  });
}
