// One session, live or from the history: its line, what it needs, and its tasks.

import { drawChips, drawIcon, find, fromTemplate, inOrder, setText, showSpans, showText } from "./dom.js";
import { matchesTask } from "./filter.js";
import { attachMenu } from "./menu.js";
import { accept, drawOffer } from "./offer.js";
import { GONE, keyedRows } from "./rows.js";
import { sessionDetails } from "./session-details.js";
import { taskRow } from "./task.js";

/** @typedef {import("./types").SessionRow} SessionRow */

/**
 * @param {SessionRow} first
 * @returns {import("./rows.js").Row<SessionRow>}
 */
export function sessionRow(first) {
  const element = fromTemplate("#session-template");
  const head = find(".session-head", element);
  const state = find(".state", head);
  const menu = find(".session-menu", head);
  const opener = find(".opener", head);
  const shortcut = find(".terminal", head);
  const need = find(".need", element);
  const terminal = find(".terminal", need);
  const tasks = find(".tasks", element);
  let session = first;
  let isGone = false;
  /** @type {ReturnType<typeof sessionDetails> | null} */
  let details = null;
  // A task's id is unique within its session, and each session has rows of its own.
  const drawTasks = keyedRows(tasks, (task) => task.target.task, taskRow, (task) => matchesTask(session, task));
  element.dataset.session = first.key;

  attachMenu(menu, () => {
    const { live, seen } = session;
    /** @type {(danger: boolean) => (offer: import("./types").Offer) => import("./menu.js").Choice} */
    const choice = (danger) => (offer) => ({ label: offer.label, danger, disabled: isGone || !offer.action, choose: () => accept(offer) });
    return [
      ...[live?.terminal, seen].flatMap((offer) => offer ?? []).map(choice(false)),
      ...(live ? [live.interrupt, live.stop_all, live.reset].map(choice(true)) : []),
    ];
  });
  for (const button of [shortcut, terminal]) button.addEventListener("click", () => accept(session.live?.terminal));
  opener.addEventListener("click", toggle);
  state.addEventListener("click", toggle);

  function toggle() {
    details?.element.remove();
    details = details ? null : sessionDetails(session);
    if (details) element.append(details.element);
    element.classList.toggle("open", details !== null);
    opener.setAttribute("aria-expanded", String(details !== null));
    if (details) accept(session.seen);
    if (!isGone) update(session);
  }

  /** @param {SessionRow} latest */
  function update(latest) {
    [session, isGone] = [latest, false];
    element.dataset.tone = session.tone;
    element.classList.toggle("unseen", session.seen !== null);
    element.setAttribute("aria-label", `${session.label}: ${session.state}`);
    drawIcon(find(".sign", head), session.tone, session.state);
    opener.setAttribute("aria-label", `Details of ${session.label}`);
    opener.title = inOrder([session.label, session.title, session.state].filter(Boolean).join("\n"));
    setText(find(".project", head), session.label);
    showText(find(".agent", head), session.agent);
    showSpans(find(".summary", head), session.summary);
    drawChips(find(".chips", head), session.notes.map((text) => ({ text, in_full: text, is_warning: false })));
    setText(state, session.status);
    state.title = session.past ? new Date(session.past.at).toLocaleString() : "";
    menu.setAttribute("aria-label", `Menu for ${session.label}`);
    menu.hidden = !session.live && !session.seen;
    drawOffer(shortcut, session.live?.terminal.action && !session.need ? session.live.terminal : null);
    need.hidden = !session.need;
    showSpans(find(".about", need), session.need ?? []);
    drawOffer(terminal, session.live?.terminal);
    drawTasks(session.live?.tasks ?? []);
    details?.update(session);
  }

  return {
    element,
    update,
    markGone() {
      isGone = true;
      if (session.past) return;
      element.dataset.tone = "plain";
      setText(state, GONE);
      drawTasks([]);
    },
  };
}
