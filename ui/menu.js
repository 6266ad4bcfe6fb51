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
  owner = button;
  button.setAttribute("aria-expanded", "true");
  menu.setAttribute("aria-label", button.getAttribute("aria-label") ?? "");
  menu.replaceChildren(...choices.map(menuItem));
  menu.hidden = false;
  const { right, bottom } = button.getBoundingClientRect();
  menu.style.left = `${Math.max(4, right - menu.offsetWidth)}px`;
  menu.style.top = `${Math.max(4, Math.min(bottom + 2, innerHeight - menu.offsetHeight - 4))}px`;
  find("button", menu).focus();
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
