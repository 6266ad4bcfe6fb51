// The button "Send a test notification".

import * as backend from "./backend.js";
import { showText } from "./dom.js";

/**
 * @param {HTMLElement} button
 * @param {HTMLElement} outcome
 */
export function testButton(button, outcome) {
  button.addEventListener("click", async () => {
    showText(outcome, "Sending…");
    try {
      await backend.sendTest();
      showText(outcome, "Sent. If you saw none, check that “Do not disturb” is off.");
    } catch (error) {
      showText(outcome, `The test failed: ${error}`);
    }
  });
}
