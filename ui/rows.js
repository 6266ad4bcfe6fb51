// Keeps a list of rows in step with a list of items. A row belongs to one item for life, so a
// button can never come to mean another task.

import { find } from "./dom.js";
import { isUnderPointer, pointerIsInList } from "./steady.js";

/** What a row says once its item has left the list, while it keeps its place. */
export const GONE = "Ended";

/** How long an ended row keeps its place while the pointer is elsewhere in the list. */
const LINGER_MS = 4000;

/**
 * @template Item
 * @typedef {object} Row
 * @property {HTMLElement} element
 * @property {(item: Item) => void} update
 * @property {() => void} markGone
 */

/**
 * @template Item
 * @param {HTMLElement} container
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Row<Item>} makeRow
 * @param {(item: Item) => boolean} [isWanted] The other rows are hidden, except under the pointer.
 * @returns {(items: Item[]) => void}
 */
export function keyedRows(container, keyOf, makeRow, isWanted = () => true) {
  /** @type {Map<string, { row: Row<Item>, goneAt?: number }>} */
  const rows = new Map();

  return (items) => {
    const keys = new Set(items.map(keyOf));
    for (const [key, entry] of rows) {
      if (keys.has(key)) continue;
      const { element } = entry.row;
      entry.goneAt ??= Date.now();
      if (isUnderPointer(element) || (pointerIsInList() && Date.now() - entry.goneAt < LINGER_MS)) {
        element.classList.add("gone");
        entry.row.markGone();
        continue;
      }
      // Focus must not slip to another task's Stop.
      if (element.contains(document.activeElement)) find("#scroller").focus();
      element.remove();
      rows.delete(key);
    }

    const focused = document.activeElement;
    let place = container.firstElementChild;
    for (const item of items) {
      const row = rows.get(keyOf(item))?.row ?? makeRow(item);
      rows.set(keyOf(item), { row });
      while (place !== row.element && place?.classList.contains("gone")) place = place.nextElementSibling;
      if (place === row.element) place = place.nextElementSibling;
      else container.insertBefore(row.element, place);
      row.element.classList.remove("gone");
      row.element.hidden = !isWanted(item) && !isUnderPointer(row.element);
      row.update(item);
    }
    // A row that is moved loses the focus.
    if (focused instanceof HTMLElement && document.activeElement === document.body) focused.focus({ preventScroll: true });
  };
}
