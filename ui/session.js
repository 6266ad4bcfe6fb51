// One session, or one past rest: its heading, its question or words, and its tasks.

import { costPanel } from "./cost.js";
import { copyButton, find, fromTemplate, inOrder, setText, showSpans, showText } from "./dom.js";
import { attachMenu } from "./menu.js";
import { accept, drawOffer } from "./offer.js";
import { recapOf } from "./recap.js";
import { GONE, keyedRows } from "./rows.js";
import { endedTaskRow } from "./ended-task.js";
import { taskRow } from "./task.js";
import { whyOf } from "./why.js";

/** @typedef {import("./types").SessionRow} SessionRow */

/**
 * @param {SessionRow} first
 * @returns {import("./rows.js").Row<SessionRow>}
 */
export function sessionRow(first) {
  const element = fromTemplate("#session-template");
  const state = find(".state", element);
  const menu = find(".session-menu", element);
  const question = find(".question", element);
  const opener = find(".opener", element);
  const terminal = find(".terminal", element);
  const reply = find(".reply", element);
  const resume = find(".resume", element);
  const promptReply = find(".prompt-reply", element);
  // A task's id is unique within its session, and each session has rows of its own.
  const drawTasks = keyedRows(find(".tasks", element), (task) => task.target.task, taskRow);
  const drawEndedTasks = keyedRows(find(".ended-tasks", element), (task) => task.target.task, endedTaskRow);
  const drawRecap = recapOf(find(".recap", element));
  const drawCost = costPanel(find(".session-cost", element));
  const drawWhy = whyOf(find(".explanation", element));
  let session = first;
  let isGone = false;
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
  terminal.addEventListener("click", () => accept(session.live?.terminal));
  copyButton(resume, () => session.past?.resume ?? "");
  opener.addEventListener("click", toggle);
  // A drag in an open reply selects text.
  reply.addEventListener("click", () => element.matches(".open") || toggle());

  function toggle() {
    const isOpen = element.classList.toggle("open");
    opener.setAttribute("aria-expanded", String(isOpen));
    if (isOpen) accept(session.seen);
    if (!isGone) update(session);
  }

  /** @param {SessionRow} latest */
  function update(latest) {
    [session, isGone] = [latest, false];
    const isOpen = element.matches(".open");
    element.dataset.tone = session.tone;
    element.classList.toggle("unseen", session.seen !== null);
    element.setAttribute("aria-label", `${session.label}: ${session.state_label}`);
    opener.setAttribute("aria-label", `Details of ${session.label}`);
    menu.setAttribute("aria-label", `Menu for ${session.label}`);
    menu.classList.toggle("absent", !session.live && !session.seen);
    setText(find(".project", element), session.label);
    opener.title = inOrder([session.label, session.title, session.folder].filter(Boolean).join("\n"));
    showText(find(".agent", element), session.agent);
    setText(find(".title", element), session.title ?? "");
    setText(state, session.state_with_time);
    state.title = session.past ? new Date(session.past.at).toLocaleString() : "";
    question.hidden = !session.question;
    setText(find(".asks", question), session.question?.asks ?? "");
    showSpans(find(".about", question), session.question?.about ?? []);
    drawOffer(terminal, session.live?.terminal);
    const words = isOpen ? session.words : session.short_words;
    showSpans(reply, session.question ? [] : words);
    promptReply.hidden = !isOpen || session.prompt_reply.length === 0;
    showSpans(find("p", promptReply), session.prompt_reply);
    resume.hidden = !session.past?.resume || !(isOpen || (session.tone === "bad" && element.closest("#list")));
    drawRecap(isOpen ? session : null);
    drawCost(isOpen ? session.cost : null, session.live && session.key);
    drawWhy(isOpen && element.closest("#list") ? session.key : null);
    drawEndedTasks(session.ended_tasks);
    drawTasks(session.live?.tasks ?? []);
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
