// The open part of a session's row. It asks what the session has done only while it is open and in view.

import * as backend from "./backend.js";
import { find, isInView, setLines, setText } from "./dom.js";

const REFRESH_MS = 3000;

/**
 * @param {HTMLElement} element
 * @returns {(session: import("./types").SessionRow | null) => void} It takes null while the row is closed.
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
    element.hidden = !session;
    if (!session?.live) {
      asked = { state: "", at: 0 };
      if (session?.past) draw({ summary: session.past.facts, files: [] });
      return;
    }
    const state = JSON.stringify([session.state_label, session.live.is_at_work || session.words]);
    const isDue = state !== asked.state || (session.live.is_at_work && performance.now() - asked.at > REFRESH_MS);
    if (!isDue || !isInView(element)) return;
    asked = { state, at: performance.now() };
    backend.recap(session.key).then(draw, (error) => setText(summary, String(error)));
  };
}
