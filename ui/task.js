// One task's row.

import * as backend from "./backend.js";
import { find, fromTemplate, setText, showText } from "./dom.js";
import { clock, counted, elapsed } from "./format.js";
import { tell } from "./message.js";

/** @typedef {import("./types").TaskView} TaskView */
/** @typedef {TaskView & { nested: boolean }} ListedTask */

/** A click this soon after a row appears was aimed at whatever was there before. */
const TOO_NEW_TO_CLICK_MS = 400;

/**
 * @param {ListedTask} first
 * @returns {import("./rows.js").Row<ListedTask>}
 */
export function taskRow({ id }) {
  const element = fromTemplate("#task-template");
  const [stop, time, why] = [find(".stop", element), find(".time", element), find(".why", element)];
  const shownAt = performance.now();
  element.dataset.task = id;

  stop.addEventListener("click", () => {
    if (stop.getAttribute("aria-disabled") === "true" || performance.now() - shownAt < TOO_NEW_TO_CLICK_MS) return;
    backend.stop(id).catch((error) => tell(`Stop failed: ${error}`));
  });

  return {
    element,
    update(task) {
      const name = task.description ?? task.command ?? task.id;
      const isStopping = task.state === "stopping";
      element.classList.toggle("nested", task.nested);
      element.setAttribute("aria-label", `${task.kind}: ${name}`);
      drawKind(element, task.kind);
      drawText(find(".name", element), name);
      drawText(find(".command", element), detail(task));
      setText(find(".badge", element), badge(task));
      setText(time, timing(task));
      stop.hidden = !task.stoppable;
      setText(stop, isStopping ? "Stopping…" : "Stop");
      stop.setAttribute("aria-disabled", String(isStopping));
      stop.setAttribute("aria-label", `${isStopping ? "Stopping" : "Stop"} ${name}`);
      showText(why, task.stop_error ? `Stop failed: ${task.stop_error}` : task.why_not_stoppable);
      why.classList.toggle("failure", task.stop_error !== null);
    },
    markGone() {
      setText(stop, "Ended");
      stop.setAttribute("aria-disabled", "true");
      stop.removeAttribute("aria-label");
    },
  };
}

/**
 * @param {HTMLElement} row
 * @param {string} kind
 */
function drawKind(row, kind) {
  if (row.dataset.kind === kind) return;
  row.dataset.kind = kind;
  find(".kind use", row).setAttribute("href", `#icon-${kind}`);
  setText(find(".kind title", row), kind);
}

/**
 * The row shows one line. The tooltip shows more of it.
 * @param {HTMLElement} element
 * @param {string} text
 */
function drawText(element, text) {
  setText(element, text.slice(0, 300));
  element.title = text.slice(0, 1500);
}

/**
 * @param {TaskView} task
 * @returns {string}
 */
function detail(task) {
  const progress = task.last_tool && `${task.last_tool} · ${counted(task.tool_calls ?? 1, "tool call")}`;
  return task.command ?? task.schedule ?? progress ?? task.kind;
}

/**
 * @param {TaskView} task
 * @returns {string}
 */
function badge(task) {
  if (task.orphaned) return "orphaned";
  return task.kind === "monitor" && task.wakes > 0 ? `woke ${counted(task.wakes, "time")}` : "";
}

/**
 * @param {TaskView} task
 * @returns {string}
 */
function timing(task) {
  if (task.kind !== "schedule") return elapsed(task.started_at);
  if (!task.next_fire_at) return "";
  const left = Date.parse(task.next_fire_at) - Date.now();
  return left < 0 ? "overdue" : `in ${clock(left)}`;
}
