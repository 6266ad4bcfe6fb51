// The open part of a task's row. It asks for readings only while it is open and in view.

import * as backend from "./backend.js";
import { costPanel } from "./cost.js";
import { copyButton, find, fromTemplate, isInView, setText, showSpans, showText } from "./dom.js";
import { accept, drawOffer } from "./offer.js";

/** @typedef {import("./types").TaskRow} TaskRow */

const REFRESH_MS = 1000;

/**
 * @param {TaskRow} first
 * @returns {{ element: HTMLElement, update: (task: TaskRow) => void }}
 */
export function taskDetails(first) {
  const element = fromTemplate("#details-template");
  const output = find(".output", element);
  const note = find(".note", element);
  const facts = find(".facts", element);
  const waiting = find(".ignore", element);
  const rule = find(".always", element);
  const copy = find(".copy", element);
  const full = find(".full-command", element);
  const latest = find(".latest", element);
  const drawCost = costPanel(find(".task-cost", element));
  let task = first;
  /** @type {string | null} A subagent's, once it has been read. */
  let prompt = null;
  /** @type {import("./types").CpuTime | undefined} */
  let cpu;
  let askedAt = -Infinity;

  copyButton(copy, () => task.command ?? "");
  waiting.addEventListener("click", () => accept(task.waiting));
  rule.addEventListener("click", () => accept(task.rule));

  /** @param {import("./types").Readings | null} readings */
  function draw(readings) {
    if (!readings) return;
    showText(note, readings.note);
    output.hidden = !task.has_output && note.hidden;
    const wasAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 4;
    setText(output, readings.output);
    if (wasAtEnd) output.scrollTop = output.scrollHeight;
    setText(facts, readings.facts);
    cpu = readings.cpu;
  }

  /** @param {import("./types").SubagentLines | null} subagent */
  function drawSubagent(subagent) {
    if (!subagent) return;
    prompt = subagent.prompt;
    showText(full, prompt ?? task.description);
    showSpans(latest, subagent.latest_text);
  }

  return {
    element,
    update(row) {
      task = row;
      output.hidden = !task.has_output && note.hidden;
      showText(full, task.command ?? task.prompt ?? prompt ?? task.description);
      full.setAttribute("aria-label", task.command ? "Command" : "Prompt");
      if (task.last_firing) {
        setText(facts, task.last_firing);
        showSpans(latest, task.last_firings_reply);
      }
      showText(find(".why", element), task.why_not_stoppable);
      drawCost(task.cost, task.target.session, task.target.task);
      copy.hidden = !task.command;
      drawOffer(waiting, task.waiting);
      drawOffer(rule, task.rule);
      if (performance.now() - askedAt < REFRESH_MS * 0.9 || !isInView(element)) return;
      askedAt = performance.now();
      /** @param {unknown} error */
      const fail = (error) => setText(facts, String(error));
      if (task.has_readings) backend.readings(task.target, cpu).then(draw, fail);
      if (task.kind === "subagent") backend.subagentDetails(task.target).then(drawSubagent, fail);
    },
  };
}
