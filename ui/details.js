// The open part of a task's row. It asks for readings only while it is open and in view.

import * as backend from "./backend.js";
import { copyButton, find, fromTemplate, setText, showText } from "./dom.js";
import { ago, counted, size } from "./format.js";

/** @typedef {import("./task.js").ListedTask} ListedTask */
/** @typedef {import("./types").TaskDetails} TaskDetails */

const REFRESH_MS = 1000;

/**
 * @param {ListedTask} first
 * @returns {{ element: HTMLElement, update: (task: ListedTask) => void }}
 */
export function taskDetails(first) {
  const element = fromTemplate("#details-template");
  const [output, once, always] = [find(".output", element), find(".ignore", element), find(".always", element)];
  let task = first;
  /** @type {{ cpu: number, at: number } | null} */
  let lastReading = null;
  let askedAt = -Infinity;

  copyButton(find(".copy", element), () => task.command ?? "");
  once.addEventListener("click", () => backend.ignore(task.id, task.ignored ? "undo" : "once"));
  always.addEventListener("click", () => backend.ignore(task.id, "always"));

  /** @param {TaskDetails} details */
  function draw(details) {
    const wasAtEnd = output.scrollHeight - output.scrollTop - output.clientHeight < 4;
    setText(output, details.output?.trimEnd() || "No output yet");
    if (wasAtEnd) output.scrollTop = output.scrollHeight;
    const reading = { cpu: details.cpu_seconds, at: performance.now() / 1000 };
    const share = lastReading && Math.max(0, reading.cpu - lastReading.cpu) / (reading.at - lastReading.at);
    lastReading = reading;
    setText(find(".facts", element), facts(details, share));
  }

  return {
    element,
    update(latest) {
      task = latest;
      const hasProcess = task.kind === "shell" || task.kind === "monitor";
      // Codex keeps a terminal's output in its memory.
      output.hidden = !hasProcess || task.agent === "codex";
      showText(find(".full-command", element), task.command ?? task.description);
      find(".copy", element).hidden = !task.command;
      setText(once, task.ignored ? "Wait for this again" : "Don’t wait for this");
      once.hidden = task.leftover;
      always.hidden = task.leftover || task.ignored_by_rule || !(task.command ?? task.schedule);
      const box = element.getBoundingClientRect();
      const isDue = performance.now() - askedAt > REFRESH_MS * 0.9;
      if ((hasProcess || task.leftover) && isDue && box.bottom > 0 && box.top < innerHeight && !document.hidden) {
        askedAt = performance.now();
        // The task may end while we ask, and its row then goes anyway.
        backend.details(task.id).then(draw, () => {});
      }
    },
  };
}

/**
 * @param {TaskDetails} details
 * @param {number | null} cpuShare
 * @returns {string}
 */
function facts({ output_bytes, printed_at, processes, memory_bytes, ports }, cpuShare) {
  const parts = [
    printed_at && `${size(output_bytes ?? 0)} of output, last ${ago(printed_at, true)}`,
    processes > 0 && `CPU ${cpuShare === null ? "…" : `${Math.round(cpuShare * 100)}%`}`,
    processes > 0 && `${size(memory_bytes)} in ${counted(processes, "process", "processes")}`,
    ports.length > 0 && `${ports.length === 1 ? "port" : "ports"} ${ports.join(", ")}`,
  ];
  return parts.filter(Boolean).join(" · ");
}
