// The open part of a task's row. It asks for readings only while it is open and in view.

import * as backend from "./backend.js";
import { copyButton, find, fromTemplate, setText, showText } from "./dom.js";
import { accept, drawOffer } from "./offer.js";

/** @typedef {import("./types").TaskRow} TaskRow */

const REFRESH_MS = 1000;

/**
 * @param {TaskRow} first
 * @returns {{ element: HTMLElement, update: (task: TaskRow) => void }}
 */
export function taskDetails(first) {
  const element = fromTemplate("#details-template");
  const [output, note, facts] = [find(".output", element), find(".note", element), find(".facts", element)];
  const [waiting, rule, copy] = [find(".ignore", element), find(".always", element), find(".copy", element)];
  let task = first;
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

  return {
    element,
    update(latest) {
      task = latest;
      output.hidden = !task.has_output && note.hidden;
      showText(find(".full-command", element), task.command ?? task.description);
      copy.hidden = !task.command;
      drawOffer(waiting, task.waiting);
      drawOffer(rule, task.rule);
      const box = element.getBoundingClientRect();
      const isDue = performance.now() - askedAt > REFRESH_MS * 0.9;
      if (task.has_readings && isDue && box.bottom > 0 && box.top < innerHeight && !document.hidden) {
        askedAt = performance.now();
        backend.readings(task.target, cpu).then(draw, (error) => setText(facts, String(error)));
      }
    },
  };
}
