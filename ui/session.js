// One session: its heading, its question or last reply, and its tasks.

import * as backend from "./backend.js";
import { find, fromTemplate, setText, showText } from "./dom.js";
import { ago, elapsed } from "./format.js";
import { attachMenu } from "./menu.js";
import { askToReset, offerInsteadOfTerminal } from "./reset.js";
import { keyedRows } from "./rows.js";
import { taskRow } from "./task.js";

/** @typedef {import("./types").SessionView & { project: string, label: string }} ListedSession */

const AGENT_NAMES = { "claude-code": "Claude", codex: "Codex" };
const LONG_WORK_MS = 10 * 60_000;

/**
 * @param {ListedSession} first
 * @returns {import("./rows.js").Row<ListedSession>}
 */
export function sessionRow(first) {
  const element = fromTemplate("#session-template");
  const [state, menu, question] = [find(".state", element), find(".session-menu", element), find(".question", element)];
  const drawTasks = keyedRows(find(".tasks", element), (task) => task.id, taskRow);
  let current = first;

  const goToTerminal = () => backend.goToTerminal(current.key).then(offerInsteadOfTerminal);
  const canStopAny = () => current.tasks.some((task) => task.stoppable && !task.leftover);
  find(".terminal", element).addEventListener("click", goToTerminal);
  attachMenu(menu, () => [
    { label: "Go to terminal", choose: goToTerminal },
    { label: "Stop all", danger: true, disabled: !canStopAny(), choose: () => backend.stopAll(current.key) },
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
      setText(find(".agent", element), AGENT_NAMES[session.agent]);
      setText(find(".title", element), session.title ?? "");
      setText(state, stateWithTime(session));
      question.hidden = !session.question;
      showText(find("code", question), session.question?.text);
      showText(find(".reply", element), rest?.text ?? session.last_reply);
      find(".reply", element).title = rest?.text ?? session.last_reply ?? "";
      const setbacks = session.setbacks.map(({ name, how }) => `\u2068${name}\u2069 ${how === "failed" ? "failed" : "was stopped"}`);
      showText(find(".setbacks", element), setbacks.join(" · "));
      const ids = new Set(session.tasks.map((task) => task.id));
      const mayBeServices = onlyLongWorkIsLeft(session);
      drawTasks(session.tasks.map((task) => ({ ...task, nested: ids.has(task.parent ?? ""), mayBeServices, agent: session.agent })));
    },
    markGone() {
      current = { ...current, resettable: false, tasks: [] };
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

/**
 * @param {ListedSession} session
 * @returns {boolean}
 */
function onlyLongWorkIsLeft({ state, tasks }) {
  const isLong = (/** @type {import("./types").TaskView} */ task) => Date.now() - Date.parse(task.started_at) >= LONG_WORK_MS;
  return state !== "ended" && tasks.every((task) => task.ignored || task.kind === "schedule" || isLong(task));
}
