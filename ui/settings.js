// The settings page. The file is the truth: each change is written at once, and the page follows the file.

import * as backend from "./backend.js";
import { find, fromTemplate, setLines, setText, showText } from "./dom.js";

const dialog = /** @type {HTMLDialogElement} */ (find("#settings"));
const plugin = find("#plugin");
const fields = /** @type {HTMLInputElement[]} */ ([...dialog.querySelectorAll("[name]")]);
let pluginIsCurrent = false;
let drawnRules = "";
let refusal = "";

export async function openSettings() {
  refusal = "";
  draw(await backend.preferences());
  if (!dialog.open) dialog.showModal();
}

/** Does nothing while the page is closed. */
export async function refreshSettings() {
  if (dialog.open) draw(await backend.preferences());
}

/** @param {import("./types").Preferences} preferences */
function draw({ settings, file, problems, rules, plugin: installed, plugin_is_old: isOld, budget_gaps: gaps }) {
  for (const field of fields) {
    const value = field.name.split(".").reduce((/** @type {any} */ table, key) => table[key], settings);
    if (field.type === "checkbox") field.checked = value;
    else if (field !== document.activeElement) field.value = Array.isArray(value) ? value.join("\n") : value;
  }
  pluginIsCurrent = installed && !isOld;
  setText(plugin, isOld ? "Upgrade plugin" : installed ? "Remove plugin" : "Install plugin");
  setText(find("#settings-file"), file);
  showText(find("#settings-problem"), [refusal, ...problems].filter(Boolean).join("\n"));
  setLines(find("#budget-gaps"), gaps);
  drawRules(rules);
}

/** @param {Promise<unknown>} change */
async function apply(change) {
  refusal = await change.then(() => "", String);
  await refreshSettings();
}

/** @param {import("./types").RuleRow[]} rules */
function drawRules(rules) {
  find("#no-rules").hidden = rules.length > 0;
  if (drawnRules === JSON.stringify(rules)) return;
  drawnRules = JSON.stringify(rules);
  const rows = rules.map(({ rule, what, place }) => {
    const row = fromTemplate("#rule-template");
    setText(find("code", row), what);
    setText(find("span", row), place);
    find("button", row).setAttribute("aria-label", `Forget the rule for ${what}`);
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
find("#new-rule").addEventListener("submit", (event) => {
  event.preventDefault();
  const form = /** @type {HTMLFormElement} */ (find("#new-rule"));
  const [pattern = "", project = ""] = [...form.querySelectorAll("input")].map((field) => field.value);
  apply(backend.addPattern(pattern, project).then(() => form.reset()));
});
find("#settings-close").addEventListener("click", () => dialog.close());
