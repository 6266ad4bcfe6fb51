// The dialog that lists what "Stop everything" will end, and asks.

import { liesUnderPointer } from "./aim.js";
import * as backend from "./backend.js";
import { find, fromTemplate, setLines, setText, showText } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ (find("#everything"));
const title = find("#everything-title");
const text = find("#everything-text");
const list = find("#everything-tasks");
const close = find("#everything-close");
const confirm = find("#everything-confirm");
/** @type {import("./types").TaskRef[]} Only what the person has been shown is stopped. */
let shown = [];

/** @param {import("./types").Everything} everything */
export function askToStopEverything({ question, tasks, what_stays: whatStays }) {
  shown = tasks.map(({ target }) => target);
  setText(title, question);
  setText(text, whatStays);
  list.replaceChildren(...tasks.map(rowOf));
  setText(close, "Cancel");
  confirm.hidden = tasks.every(({ obstacle }) => obstacle);
  dialog.classList.remove("shifted");
  if (!dialog.open) dialog.showModal();
  dialog.classList.toggle("shifted", liesUnderPointer(confirm));
  close.focus();
}

/**
 * @param {import("./types").TaskToStop} task
 * @returns {HTMLElement}
 */
function rowOf({ session, name, obstacle }) {
  const row = fromTemplate("#task-to-stop-template");
  setText(find(".project", row), session);
  setText(find(".name", row), name);
  showText(find("p", row), obstacle && `Keeps running. ${obstacle}`);
  return row;
}

confirm.addEventListener("click", async () => {
  const tasks = shown;
  confirm.hidden = true;
  setText(title, "Stopping…");
  setText(close, "Close");
  close.focus();
  const { stopped, failures } = await backend.stopEverything(tasks).catch((error) => ({ stopped: 0, failures: [String(error)] }));
  if (tasks !== shown) return;
  setText(title, `Stopped ${stopped} ${stopped === 1 ? "task" : "tasks"}`);
  setText(text, failures.length > 0 ? "These may still be running:" : "");
  list.replaceChildren();
  setLines(list, failures);
  // A failure must be seen, even if the person did not wait for it.
  if (failures.length > 0 && !dialog.open) dialog.showModal();
});
close.addEventListener("click", () => dialog.close());
