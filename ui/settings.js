// The settings page. The file is the truth: each change is written at once, and the page follows the file.

import * as backend from "./backend.js";
import { find, fromTemplate, setText, showText } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ (find("#settings"));
const plugin = find("#plugin");
const fields = /** @type {HTMLInputElement[]} */ ([...dialog.querySelectorAll("[name]")]);
let pluginIsCurrent = false;
let drawnRules = "";
let refusal = "";

export function openSettings() {
  refusal = "";
  if (!dialog.open) dialog.showModal();
  refreshSettings();
}

/** Does nothing while the page is closed. */
export async function refreshSettings() {
  if (!dialog.open) return;
  const { settings, file, problems, plugin: installed, plugin_is_old: isOld } = await backend.preferences();
  for (const field of fields) {
    const value = field.name.split(".").reduce((/** @type {any} */ table, key) => table[key], settings);
    if (field.type === "checkbox") field.checked = value;
    else if (field !== document.activeElement) field.value = Array.isArray(value) ? value.join("\n") : value;
  }
  pluginIsCurrent = installed && !isOld;
  setText(plugin, isOld ? "Upgrade plugin" : installed ? "Remove plugin" : "Install plugin");
  setText(find("#settings-file"), file);
  showText(find("#settings-problem"), [refusal, ...problems].filter(Boolean).join("\n"));
  drawRules(settings.ignore);
}

/** @param {Promise<unknown>} change */
async function apply(change) {
  refusal = await change.then(() => "", String);
  await refreshSettings();
}

/** @param {import("./types").Rule[]} rules */
function drawRules(rules) {
  find("#no-rules").hidden = rules.length > 0;
  if (drawnRules === JSON.stringify(rules)) return;
  drawnRules = JSON.stringify(rules);
  const rows = rules.map((rule) => {
    const row = fromTemplate("#rule-template");
    setText(find("code", row), rule.command);
    setText(find("span", row), rule.project);
    find("button", row).setAttribute("aria-label", `Forget the rule for ${rule.command}`);
    find("button", row).addEventListener("click", () => apply(backend.removeRule(rule)));
    return row;
  });
  find("#rules").replaceChildren(...rows);
}

/**
 * @param {HTMLInputElement} field
 * @returns {boolean | number | string[]}
 */
function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "number") return Number(field.value);
  return field.value.split("\n").map((line) => line.trim()).filter(Boolean);
}

for (const field of fields) {
  field.addEventListener("change", () => field.reportValidity() && apply(backend.set(field.name, valueOf(field))));
}
plugin.addEventListener("click", () => apply(backend.setPlugin(!pluginIsCurrent)));
find("#settings-close").addEventListener("click", () => dialog.close());
