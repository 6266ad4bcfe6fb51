// One task's row.

import * as backend from "./backend.js";
import { taskDetails } from "./details.js";
import { find, fromTemplate, setText, showText } from "./dom.js";
import { clock, counted, elapsed } from "./format.js";
import { tell } from "./message.js";

/** @typedef {import("./types").TaskView} TaskView */
/** @typedef {TaskView & { nested: boolean, mayBeServices: boolean, agent: import("./types").Agent }} ListedTask */
/** @typedef {{ text: string, label: string, accept: () => unknown }} Offer */

/** A click this soon after a row appears was aimed at whatever was there before. */
const TOO_NEW_TO_CLICK_MS = 400;

/** @type {boolean | undefined} Asked for only when a stopped command comes back. */
let hasPlugin;

/**
 * @param {ListedTask} first
 * @returns {import("./rows.js").Row<ListedTask>}
 */
export function taskRow(first) {
  const { id } = first;
  const element = fromTemplate("#task-template");
  const [what, stop, why, offer] = [find(".what", element), find(".stop", element), find(".why", element), find(".offer", element)];
  const shownAt = performance.now();
  let task = first;
  /** @type {ReturnType<typeof taskDetails> | null} */
  let details = null;
  element.dataset.task = id;

  stop.addEventListener("click", () => {
    if (stop.getAttribute("aria-disabled") === "true" || performance.now() - shownAt < TOO_NEW_TO_CLICK_MS) return;
    if (task.kind === "schedule") backend.ignore(id, task.ignored ? "undo" : "once");
    else backend.stop(id).catch((error) => tell(`Stop failed: ${error}`));
  });
  find("button", offer).addEventListener("click", () => offerFor(task)?.accept());
  what.addEventListener("click", () => {
    details?.element.remove();
    details = details ? null : taskDetails(task);
    if (details) element.append(details.element);
    what.setAttribute("aria-expanded", String(details !== null));
    if (!element.classList.contains("gone")) update(task);
  });

  /** @param {ListedTask} latest */
  function update(latest) {
    task = latest;
    const name = task.description ?? task.command ?? task.id;
    element.classList.toggle("nested", task.nested);
    element.classList.toggle("ignored", task.ignored);
    element.classList.toggle("runaway", task.runaway !== null);
    element.setAttribute("aria-label", `${task.kind}: ${name}`);
    drawKind(element, task.kind);
    drawText(find(".name", element), name);
    drawText(find(".command", element), detail(task));
    drawBadge(find(".badge", element), task);
    setText(find(".time", element), timing(task));
    drawButton(stop, task, name);
    const alarm = task.stop_error ? `Stop failed: ${task.stop_error}` : task.runaway && `It ${task.runaway}.`;
    showText(why, alarm ?? task.why_not_stoppable);
    why.classList.toggle("failure", alarm !== null);
    const offered = offerFor(task);
    offer.hidden = !offered;
    setText(find("span", offer), offered?.text ?? "");
    setText(find("button", offer), offered?.label ?? "");
    details?.update(task);
  }

  return {
    element,
    update,
    markGone() {
      setText(stop, "Ended");
      stop.setAttribute("aria-disabled", "true");
      stop.removeAttribute("aria-label");
    },
  };
}

/**
 * A schedule cannot be stopped from outside, so its button is "don't wait".
 * @param {HTMLElement} button
 * @param {TaskView} task
 * @param {string} name
 */
function drawButton(button, task, name) {
  const [isSchedule, isStopping] = [task.kind === "schedule", task.state === "stopping"];
  const verb = isSchedule ? (task.ignored ? "Wait" : "Don’t wait") : isStopping ? "Stopping…" : "Stop";
  button.hidden = !task.stoppable && !isSchedule;
  button.classList.toggle("danger", !isSchedule);
  button.setAttribute("aria-disabled", String(isStopping));
  button.setAttribute("aria-label", `${verb} ${isSchedule ? "for " : ""}${name}`);
  setText(button, verb);
}

/**
 * @param {ListedTask} task
 * @returns {Offer | null}
 */
function offerFor(task) {
  if (task.restarted && hasPlugin === undefined) {
    hasPlugin = true;
    backend.preferences().then(({ plugin }) => (hasPlugin = plugin));
  }
  if (task.restarted && !hasPlugin) {
    return { text: "The model ran it again, not knowing that you stopped it.", label: "Install plugin", accept: installPlugin };
  }
  if (task.mayBeServices && !task.ignored && task.kind !== "schedule") {
    return { text: "Is it meant to keep running?", label: "Don’t wait for this", accept: () => backend.ignore(task.id, "once") };
  }
  return null;
}

async function installPlugin() {
  await backend.setPlugin(true);
  hasPlugin = true;
  tell("The plugin is installed. A session that is already open loads it with /reload-plugins.");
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
  // With no description, the command is the name already.
  return (task.description && task.command) ?? task.schedule ?? progress ?? task.kind;
}

/**
 * @param {HTMLElement} badge
 * @param {TaskView} task
 */
function drawBadge(badge, task) {
  const marks = [
    task.leftover ? "left over" : task.orphaned && "orphaned",
    task.restarted && "restarted",
    task.ignored && !task.leftover && "not waited for",
    task.kind === "monitor" && task.wakes > 0 && `woke ${counted(task.wakes, "time")}`,
  ];
  setText(badge, marks.filter(Boolean).slice(0, 2).join(" · "));
  badge.classList.toggle("warning", task.restarted || (task.orphaned && !task.leftover));
  badge.classList.toggle("alarm", task.runaway !== null);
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
