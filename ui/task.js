// One task's line.

import { drawChips, drawIcon, find, fromTemplate, inOrder, setText, showSpans, showText } from "./dom.js";
import { accept, drawOffer } from "./offer.js";
import { GONE } from "./rows.js";
import { taskDetails } from "./task-details.js";

/** @typedef {import("./types").TaskRow} TaskRow */

/** A click this soon after a row appears was aimed at whatever was there before. */
const TOO_NEW_TO_CLICK_MS = 400;
const NAME_CHARACTERS = 300;
const TOOLTIP_CHARACTERS = 1500;

/**
 * @param {TaskRow} first
 * @returns {import("./rows.js").Row<TaskRow>}
 */
export function taskRow(first) {
  const element = fromTemplate("#task-template");
  const what = find(".what", element);
  const stop = find(".stop", element);
  const noStop = find(".no-stop", element);
  const release = find(".release", element);
  const shownAt = performance.now();
  let task = first;
  /** @type {ReturnType<typeof taskDetails> | null} */
  let details = null;
  element.dataset.task = first.target.task;

  const isGone = () => element.classList.contains("gone");
  stop.addEventListener("click", () => {
    if (!isGone() && performance.now() - shownAt >= TOO_NEW_TO_CLICK_MS) accept(task.stop);
  });
  release.addEventListener("click", () => accept(task.waiting));
  what.addEventListener("click", toggle);
  noStop.addEventListener("click", toggle);

  function toggle() {
    details?.element.remove();
    details = details ? null : taskDetails(task);
    if (details) element.append(details.element);
    what.setAttribute("aria-expanded", String(details !== null));
    if (!isGone()) update(task);
  }

  /** @param {TaskRow} latest */
  function update(latest) {
    task = latest;
    element.classList.toggle("nested", task.is_nested);
    element.classList.toggle("ignored", task.is_ignored);
    element.classList.toggle("runaway", task.is_runaway);
    element.setAttribute("aria-label", `${task.kind}: ${task.name}`);
    drawIcon(find(".kind", element), task.kind, task.kind);
    setText(find(".name", element), task.name.slice(0, NAME_CHARACTERS));
    find(".name", element).classList.toggle("is-a-command", task.name === task.command);
    what.title = inOrder([task.description, task.command].filter(Boolean).join("\n").slice(0, TOOLTIP_CHARACTERS));
    showSpans(find(".command", element), task.detail);
    drawChips(find(".chips", element), task.chips);
    setText(find(".time", element), task.timing);
    drawOffer(release, task.waiting);
    release.classList.toggle("on-hover", !task.suggests_waiting);
    drawOffer(stop, task.stop);
    stop.classList.toggle("solid", task.is_runaway);
    noStop.hidden = task.stop !== null;
    noStop.title = inOrder(task.why_not_stoppable ?? "");
    showText(find(".alarm", element), task.alarm);
    details?.update(task);
  }

  return {
    element,
    update,
    markGone() {
      noStop.hidden = true;
      showText(stop, GONE);
      stop.setAttribute("aria-disabled", "true");
      stop.removeAttribute("aria-label");
    },
  };
}
