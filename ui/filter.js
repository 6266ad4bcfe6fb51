// What has been typed in the header, and which rows that leaves in view.

import { find } from "./dom.js";

export const filterField = /** @type {HTMLInputElement} */ (find("#filter"));

/** @returns {string[]} */
function words() {
  return filterField.value.toLowerCase().split(/\s+/).filter(Boolean);
}

/** @returns {boolean} */
export function isFiltering() {
  return words().length > 0;
}

/**
 * @param {string} text
 * @returns {boolean}
 */
function hasEveryWord(text) {
  return words().every((word) => text.toLowerCase().includes(word));
}

/**
 * One word may name the session and another the task, as in "shop 3000".
 * @param {import("./types").SessionRow} session
 * @param {import("./types").TaskRow} task
 * @returns {boolean}
 */
export function matchesTask(session, task) {
  return hasEveryWord(`${session.search}\n${task.search}`);
}

/**
 * @param {import("./types").SessionRow} session
 * @returns {boolean}
 */
export function matchesSession(session) {
  const tasks = session.live?.tasks ?? [];
  return hasEveryWord(session.search) || tasks.some((task) => matchesTask(session, task));
}
