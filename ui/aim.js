// A control that destroys work takes a click only if the pointer was moved onto it. One that comes to
// lie under a still pointer, or gets the second half of a double click, was not aimed at.

/** @type {{ x: number, y: number } | null} */
let pointer = null;
/** @type {Element | null} */
let aimedAt = null;
/** A window that grows to under the pointer hears of that as a move, within this many milliseconds. */
const GROWING_TAKES = 500;
let settledHeight = innerHeight;

/** @param {Event} event */
const dangerOf = ({ target }) => (target instanceof Element ? target.closest(".danger") : null);

/** @param {MouseEvent} event */
function follow(event) {
  // The browser repeats the last position after a change of layout.
  if (pointer?.x !== event.clientX || pointer.y !== event.clientY) {
    aimedAt = event.clientY < settledHeight ? dangerOf(event) : null;
  }
  pointer = { x: event.clientX, y: event.clientY };
}

export function guardDangerousClicks() {
  let settling = 0;
  addEventListener("resize", () => {
    settledHeight = Math.min(settledHeight, innerHeight);
    clearTimeout(settling);
    settling = setTimeout(() => (settledHeight = innerHeight), GROWING_TAKES);
  });
  document.addEventListener("mousemove", follow);
  // A finger or a pen aims by pressing. A mouse does not: WebKit may never report the move of one that the window grew under.
  document.addEventListener("pointerdown", (event) => {
    if (event.pointerType !== "mouse") follow(event);
  });
  document.addEventListener(
    "click",
    (event) => {
      const control = dangerOf(event);
      // An assistive tool's click has no count either.
      const isFromTheKeyboard = event.detail === 0;
      if (control && !isFromTheKeyboard && (event.detail > 1 || control !== aimedAt)) event.stopPropagation();
      aimedAt = control;
    },
    { capture: true },
  );
}

/**
 * @param {Element} element
 * @returns {boolean}
 */
export function liesUnderPointer(element) {
  const { left, right, top, bottom } = element.getBoundingClientRect();
  return pointer !== null && pointer.x >= left && pointer.x <= right && pointer.y >= top && pointer.y <= bottom;
}
