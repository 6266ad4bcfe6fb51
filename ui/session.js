// One session: its heading, its question or last reply, and its tasks.

import { find, fromTemplate, setText, showText } from "./dom.js";
import { ago, elapsed } from "./format.js";
import { attachMenu } from "./menu.js";
import { askToReset } from "./reset.js";
import { keyedRows } from "./rows.js";
import { taskRow } from "./task.js";

/** @typedef {import("./types").SessionView & { project: string, label: string }} ListedSession */

/**
 * @param {ListedSession} first
 * @returns {import("./rows.js").Row<ListedSession>}
 */
export function sessionRow(first) {
  const element = fromTemplate("#session-template");
  const [state, menu, question] = [find(".state", element), find(".session-menu", element), find(".question", element)];
  const drawTasks = keyedRows(find(".tasks", element), (task) => task.id, taskRow);
  let current = first;

  attachMenu(menu, () => [
    { label: "Reset…", danger: true, disabled: !current.resettable, choose: () => askToReset(current) },
  ]);

  return {
    element,
    update(session) {
      current = session;
      const rest = session.state === "idle" ? session.last_rest : null;
      element.dataset.session = session.id;
      element.dataset.tone = rest?.kind ?? session.state;
      element.setAttribute("aria-label", `${session.project}: ${session.label}`);
      menu.setAttribute("aria-label", `Menu for ${session.project}`);
      setText(find(".project", element), session.project);
      find("h2", element).title = session.cwd ?? "";
      setText(find(".title", element), session.title ?? "");
      setText(state, stateWithTime(session));
      question.hidden = !session.question;
      showText(find("code", question), session.question?.text);
      showText(find(".reply", element), rest?.text);
      find(".reply", element).title = rest?.text ?? "";
      const ids = new Set(session.tasks.map((task) => task.id));
      drawTasks(session.tasks.map((task) => ({ ...task, nested: task.parent !== null && ids.has(task.parent) })));
    },
    markGone() {
      current = { ...current, resettable: false };
      element.dataset.tone = "ended";
      setText(state, "Ended");
      drawTasks([]);
    },
  };
}

/**
 * @param {ListedSession} session
 * @returns {string}
 */
function stateWithTime({ state, label, question, turn_started_at, last_rest }) {
  if (question) return `${label} · ${elapsed(question.since)}`;
  if (state === "working" && turn_started_at) return `${label} · ${elapsed(turn_started_at)}`;
  return state === "idle" && last_rest ? `${label} ${ago(last_rest.at)}` : label;
}
