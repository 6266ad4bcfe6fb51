// The dialog that asks before a Reset, and offers the command that resumes a session.

import * as backend from "./backend.js";
import { copyButton, find, setText, showText } from "./dom.js";
import { counted } from "./format.js";

const dialog = /** @type {HTMLDialogElement} */ (find("#reset"));
const [close, confirm, copy] = [find("#reset-close"), find("#reset-confirm"), find("#reset-copy")];
const command = find("#reset-command");
/** @type {import("./session.js").ListedSession | null} */
let subject = null;

/** @param {import("./session.js").ListedSession} session */
export function askToReset(session) {
  subject = session;
  const work = session.tasks.length ? ` and its ${counted(session.tasks.length, "task")}` : "";
  const ends = session.shared_host ? `This ends its turn${work}. Other Codex sessions go on.` : `This ends the agent${work}.`;
  draw(`Reset ${session.project}?`, `${ends} The conversation is kept, and you can resume it.`);
  setText(close, "Cancel");
  confirm.hidden = false;
  close.focus();
}

/** @param {import("./types").Resume | null} resume What to offer, if the terminal could not be reached. */
export function offerInsteadOfTerminal(resume) {
  if (resume) draw("Its terminal cannot be reached from here", "This opens the conversation in a new one:", resume.command);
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
  const { key, project } = subject;
  draw(`Resetting ${project}…`, "Waiting for its processes to end.");
  try {
    draw(`${project} was reset`, "Run this to pick the conversation up again:", await backend.reset(key));
  } catch (error) {
    draw(`${project} was not reset`, String(error));
  }
});

copyButton(copy, () => command.textContent ?? "");
close.addEventListener("click", () => dialog.close());
