// A task that failed or was stopped. A failed one opens to the end of its output.

import * as backend from "./backend.js";
import { find, fromTemplate, setText } from "./dom.js";

/**
 * @param {import("./types").EndedTaskRow} task
 * @returns {import("./rows.js").Row<import("./types").EndedTaskRow>}
 */
export function endedTaskRow(task) {
  const element = fromTemplate("#ended-task-template");
  const line = find("button", element);
  const output = find(".output", element);
  line.addEventListener("click", async () => {
    output.hidden = !output.hidden;
    line.setAttribute("aria-expanded", String(!output.hidden));
    if (output.hidden) return;
    const text = await backend.pastOutput(task.target).catch(String);
    setText(output, text === null ? "None of its output was kept." : text.trimEnd() || "It printed nothing.");
    output.scrollTop = output.scrollHeight;
  });
  if (!task.may_have_output) line.replaceWith(...line.childNodes);
  return {
    element,
    update({ name, fate, is_a_failure: isAFailure }) {
      element.classList.toggle("failure", isAFailure);
      // Isolated, so that a right-to-left name does not reorder the words after it.
      setText(find("bdi", element), name);
      setText(find("span", element), fate);
    },
    markGone() {},
  };
}
