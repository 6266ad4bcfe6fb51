// The explanation in an opened session's row. It is asked for only while the row is open and in view.

import * as backend from "./backend.js";
import { copyButton, find, isInView, setLines } from "./dom.js";

/** What became of an alert is known only a moment after the row has changed. */
const REFRESH_MS = 2000;

/**
 * @param {HTMLElement} element
 * @returns {(key: string | null) => void} It takes the session's key, or null for a row of the history.
 */
export function whyOf(element) {
  const list = find("ul", element);
  let report = "";
  /** @type {number | undefined} */
  let timer;
  copyButton(find("button", element), () => report);

  /** @param {string} key */
  async function ask(key) {
    try {
      const why = await backend.why(key);
      setLines(list, why.sentences);
      report = why.report;
    } catch (error) {
      setLines(list, [String(error)]);
    }
  }

  function stop() {
    clearInterval(timer);
    timer = undefined;
  }

  return (key) => {
    element.hidden = key === null;
    if (key === null) return stop();
    if (timer !== undefined) return;
    ask(key);
    timer = setInterval(() => {
      if (!element.isConnected) stop();
      else if (isInView(element)) ask(key);
    }, REFRESH_MS);
  };
}
