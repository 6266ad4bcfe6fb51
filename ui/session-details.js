// The open part of a session's row: its actions, its whole reply, what it did and what that cost.

import { costPanel } from "./cost.js";
import { copyButton, find, fromTemplate, setText, showText } from "./dom.js";
import { endedTaskRow } from "./ended-task.js";
import { accept, drawOffer } from "./offer.js";
import { recapOf } from "./recap.js";
import { replyIn } from "./reply.js";
import { keyedRows } from "./rows.js";
import { whyOf } from "./why.js";

/** @typedef {import("./types").SessionRow} SessionRow */

/** @type {("terminal" | "interrupt" | "stop_all" | "reset")[]} */
const OFFERS = ["terminal", "interrupt", "stop_all", "reset"];

/**
 * @param {SessionRow} first
 * @returns {{ element: HTMLElement, update: (session: SessionRow) => void }}
 */
export function sessionDetails(first) {
  const element = fromTemplate("#session-details-template");
  const resume = find(".resume", element);
  const promptReply = find(".prompt-reply", element);
  const drawReply = replyIn(find(".reply.last", element));
  const drawPromptReply = replyIn(find(".reply", promptReply));
  const drawEndedTasks = keyedRows(find(".ended-tasks", element), (task) => task.target.task, endedTaskRow);
  const drawRecap = recapOf(find(".recap", element));
  const drawCost = costPanel(find(".session-cost", element));
  const drawWhy = whyOf(find(".explanation", element));
  let session = first;

  /** @param {string} name */
  const buttonOf = (name) => find(`[data-offer=${name}]`, element);
  for (const name of OFFERS) buttonOf(name).addEventListener("click", () => accept(session.live?.[name]));
  copyButton(resume, () => session.past?.resume ?? "");

  return {
    element,
    update(latest) {
      session = latest;
      showText(find(".title", element), session.title);
      setText(find(".facts", element), session.facts);
      // One that cannot be used stays, greyed out, so that no other moves into its place.
      for (const name of OFFERS) drawOffer(buttonOf(name), session.live?.[name]);
      resume.hidden = !session.past?.resume;
      showText(find(".report", element), session.report);
      promptReply.hidden = !session.prompt_reply;
      drawPromptReply(session.prompt_reply);
      find(".last-reply-heading", element).hidden = !session.prompt_reply || !session.reply;
      drawReply(session.reply);
      drawEndedTasks(session.ended_tasks);
      drawRecap(session);
      drawCost(session.cost, session.live && session.key);
      drawWhy(element.closest("#list") ? session.key : null);
    },
  };
}
