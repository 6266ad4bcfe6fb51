// Buttons that stand for an offer. The backend words it, and names its exact target.

import * as backend from "./backend.js";
import { showText } from "./dom.js";

/** @typedef {import("./types").Offer} Offer */

/**
 * Does nothing for an offer that is greyed out.
 * @param {Offer | null | undefined} offer
 */
export function accept(offer) {
  if (offer?.action) backend.act(offer.action);
}

/**
 * Hides the button when there is no offer.
 * @param {HTMLElement} button
 * @param {Offer | null | undefined} offer
 */
export function drawOffer(button, offer) {
  showText(button, offer?.label);
  button.setAttribute("aria-label", offer?.full_label ?? "");
  button.setAttribute("aria-disabled", String(!offer?.action));
}
