// The dialog that asks before a Reset, and offers the command that resumes a session.

import * as backend from "./backend.js";
import { copyButton, find, setText, showText } from "./dom.js";

/** @typedef {Extract<import("./types").Prompt, { dialog: "reset" }>} ResetPrompt */

const dialog = /** @type {HTMLDialogElement} */ (find("#reset"));
const [close, confirm, copy] = [find("#reset-close"), find("#reset-confirm"), find("#reset-copy")];
const command = find("#reset-command");
/** @type {ResetPrompt | null} */
let subject = null;

/** @param {ResetPrompt} prompt */
export function askToReset(prompt) {
  subject = prompt;
  draw(`Reset ${prompt.project}?`, prompt.warning);
  setText(close, "Cancel");
  confirm.hidden = false;
  close.focus();
}

/** @param {string} resume */
export function offerInsteadOfTerminal(resume) {
  draw("Its terminal cannot be reached from here", "This opens the conversation in a new one:", resume);
}

/**
 * @param {string} title
 * @param {string} text
 * @param {string} [resume]
 */
function draw(title, text, resume) {
  setText(find("#reset-title"), title);
  setText(find("#reset-text"), text);
  showText(command, resume);
  setText(close, "Close");
  [confirm.hidden, copy.hidden] = [true, !resume];
  if (!dialog.open) dialog.showModal();
  (resume ? copy : close).focus();
}

confirm.addEventListener("click", async () => {
  if (!subject) return;
  const { session, project } = subject;
  draw(`Resetting ${project}…`, "Waiting for its processes to end.");
  try {
    draw(`${project} was reset`, "Run this to pick the conversation up again:", await backend.reset(session));
  } catch (error) {
    draw(`${project} was not reset`, String(error));
  }
});

copyButton(copy, () => command.textContent ?? "");
close.addEventListener("click", () => dialog.close());
