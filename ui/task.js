// One task's row.

import { taskDetails } from "./details.js";
import { find, fromTemplate, inOrder, setText, showSpans, showText } from "./dom.js";
import { accept, drawOffer } from "./offer.js";
import { GONE } from "./rows.js";

/** @typedef {import("./types").TaskRow} TaskRow */

/** A click this soon after a row appears was aimed at whatever was there before. */
const TOO_NEW_TO_CLICK_MS = 400;

/**
 * @param {TaskRow} first
 * @returns {import("./rows.js").Row<TaskRow>}
 */
export function taskRow(first) {
  const element = fromTemplate("#task-template");
  const what = find(".what", element);
  const stop = find(".stop", element);
  const why = find(".why", element);
  const hint = find(".offer", element);
  const badge = find(".badge", element);
  const release = find(".release", element);
  const shownAt = performance.now();
  let task = first;
  /** @type {ReturnType<typeof taskDetails> | null} */
  let details = null;
  element.dataset.task = first.target.task;

  const isGone = () => element.classList.contains("gone");
  stop.addEventListener("click", () => {
    if (!isGone() && performance.now() - shownAt >= TOO_NEW_TO_CLICK_MS) accept(task.button);
  });
  release.addEventListener("click", () => accept(task.release));
  find("button", hint).addEventListener("click", () => accept(task.hint?.offer));
  what.addEventListener("click", () => {
    details?.element.remove();
    details = details ? null : taskDetails(task);
    if (details) element.append(details.element);
    what.setAttribute("aria-expanded", String(details !== null));
    if (!isGone()) update(task);
  });

  /** @param {TaskRow} latest */
  function update(latest) {
    task = latest;
    element.classList.toggle("nested", task.is_nested);
    element.classList.toggle("ignored", task.is_ignored);
    element.classList.toggle("runaway", task.is_runaway);
    element.setAttribute("aria-label", `${task.kind}: ${task.name}`);
    drawKind(element, task.kind);
    drawText(find(".name", element), task.name);
    showSpans(find(".command", element), task.detail);
    showText(find(".figures", element), task.figures);
    setText(badge, task.badges.join(" · "));
    badge.classList.toggle("warning", task.has_warning);
    badge.classList.toggle("alarm", task.is_runaway);
    setText(find(".time", element), task.timing);
    drawOffer(release, task.release);
    release.setAttribute("aria-label", task.release?.full_label ?? "");
    drawOffer(stop, task.button);
    stop.classList.toggle("danger", task.is_stoppable);
    stop.setAttribute("aria-label", task.button?.full_label ?? "");
    showText(why, task.alarm ?? task.why_not_stoppable);
    why.classList.toggle("failure", task.alarm !== null);
    hint.hidden = !task.hint;
    setText(find("span", hint), task.hint?.text ?? "");
    drawOffer(find("button", hint), task.hint?.offer);
    details?.update(task);
  }

  return {
    element,
    update,
    markGone() {
      setText(stop, GONE);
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
  element.title = inOrder(text.slice(0, 1500));
}
