// Small DOM helpers. Text from agents only ever goes in through `textContent` and attributes.

/** With these, a command could be made to read as another. */
const REORDERS_TEXT = /[\u202a-\u202e\u2066-\u2069]/g;

/** @param {string} text */
export function inOrder(text) {
  return text.replace(REORDERS_TEXT, "");
}

/**
 * @param {string} selector
 * @param {ParentNode} [root]
 * @returns {HTMLElement}
 */
export function find(selector, root = document) {
  const element = root.querySelector(selector);
  if (!element) throw new Error(`The page has no ${selector}`);
  return /** @type {HTMLElement} */ (element);
}

/**
 * @param {string} selector
 * @returns {HTMLElement}
 */
export function fromTemplate(selector) {
  const { content } = /** @type {HTMLTemplateElement} */ (find(selector));
  return /** @type {HTMLElement} */ (find("*", content).cloneNode(true));
}

/**
 * Leaves unchanged text alone, so that a tick costs no layout and a screen reader does not repeat it.
 * @param {HTMLElement} element
 * @param {string} text
 */
export function setText(element, text) {
  const shown = inOrder(text);
  if (element.textContent !== shown) element.textContent = shown;
}

/**
 * Hides the element when there is nothing to say.
 * @param {HTMLElement} element
 * @param {string | null | undefined} text
 */
export function showText(element, text) {
  element.hidden = !text;
  setText(element, text ?? "");
}

/**
 * @param {HTMLElement} list
 * @param {string[]} lines
 */
export function setLines(list, lines) {
  const shown = lines.map(inOrder);
  if (list.textContent === shown.join("")) return;
  list.replaceChildren(...shown.map((line) => Object.assign(document.createElement("li"), { textContent: line })));
}

/**
 * Shows texts side by side, each in its own direction. Hides the element when there are none.
 * @param {HTMLElement} element
 * @param {string[]} texts
 */
export function showTexts(element, texts) {
  const shown = texts.map(inOrder);
  element.hidden = shown.length === 0;
  if (element.textContent === shown.join(" · ")) return;
  const parts = shown.map((text) => Object.assign(document.createElement("bdi"), { textContent: text }));
  element.replaceChildren(...parts.flatMap((part) => [" · ", part]).slice(1));
}

/**
 * @param {HTMLElement} button
 * @param {() => string} text
 */
export function copyButton(button, text) {
  const label = button.textContent ?? "";
  button.addEventListener("click", async () => {
    await navigator.clipboard.writeText(text());
    setText(button, "Copied");
  });
  button.addEventListener("blur", () => setText(button, label));
}
