// The line at the foot of the window that says what went wrong.

import { find, setText } from "./dom.js";

const box = find("#message");
find("button", box).addEventListener("click", () => {
  box.hidden = true;
});

/** @param {unknown} message */
export function tell(message) {
  box.hidden = false;
  setText(find("span", box), String(message));
}
