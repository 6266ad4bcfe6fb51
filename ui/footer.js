// What stands below the sessions: the plugin's offers, the plans' limits and any problems.

import * as backend from "./backend.js";
import { find, fromTemplate, setLines, setText, showText } from "./dom.js";
import { tell } from "./message.js";
import { accept, drawOffer } from "./offer.js";

let drawnOffers = "";
let drawnLimits = "";

/** @param {import("./types").List} list */
export function drawFooter(list) {
  showText(find("#more-ended"), list.more_ended);
  find("#needed-plugin").hidden = !list.needed_plugin;
  setText(find("#needed-plugin span"), list.needed_plugin ?? "");
  if (drawnOffers !== JSON.stringify(list.plugin_offers)) {
    drawnOffers = JSON.stringify(list.plugin_offers);
    find("#plugin-offers").replaceChildren(...list.plugin_offers.map(offerRow));
  }
  if (drawnLimits !== JSON.stringify(list.plan_limits)) {
    drawnLimits = JSON.stringify(list.plan_limits);
    find("#plan-limits").replaceChildren(...list.plan_limits.map(limitRow));
  }
  find("#problems").hidden = list.problems.length === 0;
  setText(find("#problems summary"), list.problems_heading);
  setLines(find("#problems ul"), list.problems);
}

/**
 * @param {import("./types").PluginOffer} plugin
 * @returns {HTMLElement}
 */
function offerRow({ reason, offer }) {
  const row = fromTemplate("#plugin-offer-template");
  setText(find("span", row), reason);
  drawOffer(find("button", row), offer);
  find("button", row).addEventListener("click", () => accept(offer));
  return row;
}

/**
 * @param {import("./types").PlanLimit} limit
 * @returns {HTMLElement}
 */
function limitRow(limit) {
  const row = fromTemplate("#plan-limit-template");
  row.title = limit.in_full;
  setText(find(".plan", row), limit.name);
  find("rect", row).setAttribute("width", String(Math.min(limit.used_percent, 100)));
  setText(find(".used", row), limit.in_brief);
  return row;
}

find("#needed-plugin button").addEventListener("click", () => backend.installNeededPlugin().then(tell));
