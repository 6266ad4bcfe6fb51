// A session's row, which is made only once it comes near the part of the list that is in view. Laying out a hundred takes a second.

import { create, find, setText } from "./dom.js";
import { sessionRow } from "./session.js";

/** @typedef {import("./types").SessionRow} SessionRow */

const LINE_HEIGHT_PX = 25;

/** @type {WeakMap<Element, () => void>} */
const makers = new WeakMap();
const observer = new IntersectionObserver(
  (entries) => {
    for (const { isIntersecting, target } of entries) {
      if (isIntersecting) makers.get(target)?.();
    }
  },
  { root: find("#scroller"), rootMargin: "200px" },
);

/**
 * @param {SessionRow} session
 * @returns {number}
 */
export function heightOf(session) {
  const lines = 1 + (session.need ? 1 : 0) + (session.live?.tasks.length ?? 0);
  return lines * LINE_HEIGHT_PX;
}

/**
 * @param {SessionRow} first
 * @returns {{ element: HTMLElement, update: (session: SessionRow, isInView: boolean) => void, markGone: () => void }}
 */
export function lazySessionRow(first) {
  const element = create("div");
  let session = first;
  /** @type {ReturnType<typeof sessionRow> | null} */
  let row = null;

  function make() {
    if (row) return;
    observer.unobserve(element);
    row = sessionRow(session);
    element.classList.remove("placeholder");
    element.style.height = "";
    element.replaceChildren(row.element);
    row.update(session);
  }

  element.classList.add("placeholder");
  makers.set(element, make);
  observer.observe(element);
  return {
    element,
    update(latest, isInView) {
      session = latest;
      if (row) return row.update(session);
      if (isInView) return make();
      // A screen reader may get here before the scrolling does.
      setText(element, `${session.label}: ${session.state}`);
      element.style.height = `${heightOf(session)}px`;
    },
    markGone: () => row?.markGone(),
  };
}
