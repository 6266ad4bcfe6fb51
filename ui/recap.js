// What a session has done since the last prompt. That is asked for only while it is in view.

import * as backend from "./backend.js";
import { find, isInView, setLines, setText } from "./dom.js";

const REFRESH_MS = 3000;

/**
 * @param {HTMLElement} element
 * @returns {(session: import("./types").SessionRow) => void}
 */
export function recapOf(element) {
  const summary = find("p", element);
  const files = find("ul", element);
  let asked = { state: "", at: 0 };

  /** @param {import("./types").RecapLines | null} recap */
  function draw(recap) {
    setText(summary, recap?.summary ?? "Its records are not on this machine.");
    setLines(files, recap?.files ?? []);
  }

  return (session) => {
    element.hidden = !session.live;
    if (!session.live) return;
    const state = JSON.stringify([session.state, session.live.is_at_work || session.summary]);
    const isDue = state !== asked.state || (session.live.is_at_work && performance.now() - asked.at > REFRESH_MS);
    if (!isDue || !isInView(element)) return;
    asked = { state, at: performance.now() };
    backend.recap(session.key).then(draw, (error) => setText(summary, String(error)));
  };
}
