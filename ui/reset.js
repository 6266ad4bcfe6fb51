// The dialog that asks before a Reset, and offers the command that resumes a session.

import { liesUnderPointer } from "./aim.js";
import * as backend from "./backend.js";
import { copyButton, find, setText, showText } from "./dom.js";

/** @typedef {Extract<import("./types").Prompt, { dialog: "reset" }>} ResetPrompt */

const dialog = /** @type {HTMLDialogElement} */ (find("#reset"));
const close = find("#reset-close");
const confirm = find("#reset-confirm");
const copy = find("#reset-copy");
const command = find("#reset-command");
const restart = find("#reset-resume");
/** @type {ResetPrompt | null} */
let subject = null;

/** @param {ResetPrompt} prompt */
export function askToReset(prompt) {
  subject = prompt;
  draw(`Reset ${prompt.project}?`, prompt.warning);
  setText(close, "Cancel");
  confirm.hidden = false;
  dialog.classList.toggle("lowered", liesUnderPointer(confirm));
  close.focus();
}

/**
 * @param {string} label
 * @param {string} resume
 */
export function offerToResume(label, resume) {
  draw(`${label} has ended`, "This opens the conversation again:", resume);
}

/**
 * @param {string} advice
 * @param {string | null} way
 */
export function offerInsteadOfTerminal(advice, way) {
  draw("Its terminal is not in view", advice, way ?? undefined);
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
  [confirm.hidden, copy.hidden, restart.hidden] = [true, !resume, true];
  copy.classList.add("solid");
  dialog.classList.remove("lowered");
  if (!dialog.open) dialog.showModal();
  (resume ? copy : close).focus();
}

confirm.addEventListener("click", async () => {
  if (!subject) return;
  const { session, project } = subject;
  draw(`Resetting ${project}…`, "Waiting for its processes to end.");
  try {
    const { command: resume, has_a_pane: hasAPane, refusal } = await backend.reset(session);
    if (subject.session !== session) return;
    const byHand = `${refusal ?? ""} Run this to pick the conversation up again:`.trim();
    draw(`${project} was reset`, hasAPane ? "Resume runs this in its tmux pane:" : byHand, resume);
    restart.hidden = !hasAPane;
    copy.classList.toggle("solid", !hasAPane);
    if (hasAPane) restart.focus();
  } catch (error) {
    draw(`${project} was not reset`, String(error));
  }
});

restart.addEventListener("click", async () => {
  const project = subject?.project;
  const resume = command.textContent ?? "";
  draw(`Resuming ${project}…`, "Waiting for the session to come back.");
  const resumed = backend.resume();
  const refusal = resumed.then(() => null, String);
  // The clipboard can be claimed only during the click. A promise that fails leaves it as it was.
  const text = refusal.then((reason) => (reason ? new Blob([resume], { type: "text/plain" }) : Promise.reject()));
  const copied = navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]).then(() => true, () => false);
  const reason = await refusal;
  if (!reason && (await resumed) === "back") return draw(`${project} was resumed`, "It is back in its tmux pane.");
  if (!reason) return draw(`${project} was started again`, "It runs in its tmux pane, and is listed from your next prompt on.");
  draw(`${project} was not resumed`, `${reason} Run this to pick it up:`, resume);
  if (await copied) setText(copy, "Copied");
});

copyButton(copy, () => command.textContent ?? "");
close.addEventListener("click", () => dialog.close());
