// The pop-up menu behind each "…" button.

import { find } from "./dom.js";

/** @typedef {{ label: string, choose: () => unknown, danger?: boolean, disabled?: boolean }} Choice */

const menu = find("#menu");
/** @type {HTMLElement | null} */
let owner = null;

/**
 * @param {HTMLElement} button
 * @param {() => Choice[]} choices
 */
export function attachMenu(button, choices) {
  button.setAttribute("aria-expanded", "false");
  button.addEventListener("click", () => (owner === button ? closeMenu() : openMenu(button, choices())));
}

/**
 * @param {HTMLElement} button
 * @param {Choice[]} choices
 */
function openMenu(button, choices) {
  closeMenu();
  if (choices.length === 0) return;
  // A dialog covers all that is outside it.
  (button.closest("dialog") ?? document.body).append(menu);
  owner = button;
  button.setAttribute("aria-expanded", "true");
  menu.setAttribute("aria-label", button.getAttribute("aria-label") ?? "");
  menu.replaceChildren(...choices.map(menuItem));
  menu.hidden = false;
  place(button.getBoundingClientRect());
  find("button", menu).focus();
}

/**
 * Below its button, or above, or failing that beside it. It never covers the button, where a second click would land.
 * @param {DOMRect} button
 */
function place({ left, right, top, bottom }) {
  const width = menu.offsetWidth;
  const height = menu.offsetHeight;
  const y = [bottom + 2, top - 2 - height].find((y) => y >= 4 && y + height <= innerHeight - 4);
  menu.style.left = `${Math.max(4, (y === undefined ? left - 2 : right) - width)}px`;
  menu.style.top = `${y ?? Math.max(4, innerHeight - height - 4)}px`;
}

/**
 * @param {Choice} choice
 * @returns {HTMLElement}
 */
function menuItem({ label, choose, danger, disabled }) {
  const item = Object.assign(document.createElement("button"), { textContent: label, className: danger ? "danger" : "" });
  item.setAttribute("role", "menuitem");
  item.setAttribute("aria-disabled", String(Boolean(disabled)));
  item.addEventListener("mousemove", () => item.focus());
  item.addEventListener("click", () => {
    if (disabled) return;
    closeMenu();
    choose();
  });
  return item;
}

function closeMenu() {
  menu.hidden = true;
  owner?.setAttribute("aria-expanded", "false");
  owner?.focus();
  owner = null;
}

menu.addEventListener("keydown", (event) => {
  const items = [...menu.querySelectorAll("button")];
  const index = items.findIndex((item) => item === document.activeElement);
  const target = { ArrowDown: index + 1, ArrowUp: index - 1, Home: 0, End: -1 }[event.key];
  if (target !== undefined) items.at(target % items.length)?.focus();
  else if (event.key === "Escape" || event.key === "Tab") closeMenu();
  else return;
  event.preventDefault();
  event.stopPropagation();
});

document.addEventListener("mousedown", ({ target }) => {
  if (owner && target instanceof Node && !menu.contains(target) && !owner.contains(target)) closeMenu();
});
