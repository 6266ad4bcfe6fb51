// What the first launch says and offers. It stays until the person dismisses it.

import * as backend from "./backend.js";
import { find, setText } from "./dom.js";
import { tell } from "./message.js";
import { testButton } from "./test-notification.js";

/** @typedef {import("./types").Preferences} Preferences */

const panel = find("#welcome");

/** @type {{ selector: string, choose: (on: boolean) => Promise<void>, isOn: (preferences: Preferences) => boolean }[]} */
const OFFERS = [
  { selector: "#welcome-login", choose: backend.setLogin, isOn: (preferences) => preferences.starts_at_login },
  { selector: "#welcome-plugin", choose: backend.setPlugin, isOn: (preferences) => preferences.plugin },
  {
    selector: "#welcome-runaways",
    choose: (on) => backend.set("notifications.runaway", on),
    isOn: ({ settings }) => settings.notifications.runaway,
  },
  {
    selector: "#welcome-reminders",
    choose: (on) => backend.set("notifications.waiting", on),
    isOn: ({ settings }) => settings.notifications.waiting,
  },
];

/** @param {string} selector */
const box = (selector) => /** @type {HTMLInputElement} */ (find(selector));

/** @param {boolean} shown */
export function showWelcome(shown) {
  if (shown && panel.hidden) refresh();
  panel.hidden = !shown;
}

async function refresh() {
  const preferences = await backend.preferences();
  for (const { selector, isOn } of OFFERS) box(selector).checked = isOn(preferences);
  const agents = new Intl.ListFormat("en").format(preferences.agents_found);
  setText(find("#welcome-agents"), agents ? `Found here: ${agents}.` : "No agent was found here yet. One is listed as soon as you start it.");
}

for (const { selector, choose } of OFFERS) {
  box(selector).addEventListener("change", () => choose(box(selector).checked).catch(tell).then(refresh));
}
testButton(find("#welcome-test"), find("#welcome-test-outcome"));
find("#welcome-close").addEventListener("click", () => {
  backend.setWelcome(false);
  find("#scroller").focus();
});
