// Small DOM helpers. Text from agents only ever goes in through `textContent` and attributes.

/** With these, a command could be made to read as another. */
const REORDERS_TEXT = /[\u202a-\u202e\u2066-\u2069]/g;

/** @type {WeakMap<HTMLElement, string>} */
const drawnContent = new WeakMap();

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
 * @param {string} name
 * @param {...(Node | string)} children
 * @returns {HTMLElement}
 */
export function create(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

/**
 * @param {import("./types").Span[]} spans
 * @returns {(Node | string)[]}
 */
export function nodesOf(spans) {
  return spans.map(({ text, is_code: isCode }) => (isCode ? create("code", inOrder(text)) : inOrder(text)));
}

/**
 * @param {HTMLElement} svg
 * @param {string} icon
 * @param {string} meaning
 */
export function drawIcon(svg, icon, meaning) {
  const use = find("use", svg);
  if (use.getAttribute("href") !== `#icon-${icon}`) use.setAttribute("href", `#icon-${icon}`);
  setText(find("title", svg), meaning);
}

/**
 * @param {HTMLElement} container
 * @param {import("./types").Chip[]} chips
 */
export function drawChips(container, chips) {
  container.hidden = chips.length === 0;
  if (drawnContent.get(container) === JSON.stringify(chips)) return;
  drawnContent.set(container, JSON.stringify(chips));
  const drawn = chips.map(({ text, in_full: title, is_warning: isWarning }) => {
    return Object.assign(create("span", text), { title, className: isWarning ? "chip warning" : "chip" });
  });
  container.replaceChildren(...drawn);
}

/**
 * Shows words and inline code. Hides the element when there are none.
 * @param {HTMLElement} element
 * @param {import("./types").Span[]} spans
 */
export function showSpans(element, spans) {
  element.hidden = spans.length === 0;
  if (drawnContent.get(element) === JSON.stringify(spans)) return;
  drawnContent.set(element, JSON.stringify(spans));
  element.replaceChildren(...nodesOf(spans));
}

/**
 * @param {HTMLElement} element
 * @returns {boolean}
 */
export function isInView(element) {
  const box = element.getBoundingClientRect();
  return box.bottom > 0 && box.top < innerHeight && !document.hidden;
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

/**
 * @param {string} name
 * @param {Record<string, number>} attributes
 * @returns {SVGElement}
 */
export function svgElement(name, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", name);
  for (const [attribute, value] of Object.entries(attributes)) element.setAttribute(attribute, String(value));
  return element;
}
