// One session: its heading, its question or last reply, and its tasks.

import { find, fromTemplate, inOrder, setText, showText, showTexts } from "./dom.js";
import { attachMenu } from "./menu.js";
import { accept, drawOffer } from "./offer.js";
import { GONE, keyedRows } from "./rows.js";
import { taskRow } from "./task.js";

/** @typedef {import("./types").SessionRow} SessionRow */

/**
 * @param {SessionRow} first
 * @returns {import("./rows.js").Row<SessionRow>}
 */
export function sessionRow(first) {
  const element = fromTemplate("#session-template");
  const [state, menu, question] = [find(".state", element), find(".session-menu", element), find(".question", element)];
  const [terminal, reply] = [find(".terminal", element), find(".reply", element)];
  // A task's id is unique within its session, and each session has rows of its own.
  const drawTasks = keyedRows(find(".tasks", element), (task) => task.target.task, taskRow);
  let session = first;
  let isGone = false;
  element.dataset.session = first.key;

  /** @type {(offer: import("./types").Offer, danger: boolean) => import("./menu.js").Choice} */
  const choice = (offer, danger) => ({ label: offer.label, danger, disabled: isGone || !offer.action, choose: () => accept(offer) });
  attachMenu(menu, () => [
    choice(session.terminal, false),
    ...[session.interrupt, session.stop_all, session.reset].map((offer) => choice(offer, true)),
  ]);
  terminal.addEventListener("click", () => accept(session.terminal));

  return {
    element,
    update(latest) {
      [session, isGone] = [latest, false];
      element.dataset.tone = session.rest ?? session.state;
      element.setAttribute("aria-label", `${session.project}: ${session.state_label}`);
      menu.setAttribute("aria-label", `Menu for ${session.project}`);
      setText(find(".project", element), session.project);
      find("h2", element).title = inOrder(session.folder ?? "");
      setText(find(".agent", element), session.agent);
      setText(find(".title", element), session.title ?? "");
      setText(state, session.state_with_time);
      question.hidden = !session.is_asking;
      showText(find("code", question), session.question);
      drawOffer(terminal, session.terminal);
      showText(reply, session.last_words);
      reply.title = inOrder(session.last_words ?? "");
      // Isolated, so that a right-to-left name does not reorder its neighbours.
      showTexts(find(".setbacks", element), session.setbacks);
      drawTasks(session.tasks);
    },
    markGone() {
      isGone = true;
      element.dataset.tone = "ended";
      setText(state, GONE);
      drawTasks([]);
    },
  };
}
