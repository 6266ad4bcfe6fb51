// A whole reply. The backend takes its Markdown apart, and every piece goes in as text.

import * as backend from "./backend.js";
import { create, inOrder, nodesOf } from "./dom.js";

/** @typedef {import("./types").Block} Block */

const INDENT_PX = 18;
const DEEPEST = 6;

/**
 * @param {HTMLElement} container
 * @returns {(markdown: string | null) => void} It hides the container when there is no reply.
 */
export function replyIn(container) {
  /** @type {string | null} */
  let latest = null;
  return async (markdown) => {
    container.hidden = !markdown;
    if (markdown === latest) return;
    latest = markdown;
    const blocks = markdown ? await backend.formatReply(markdown) : [];
    if (markdown === latest) container.replaceChildren(...elementsOf(blocks));
  };
}

/**
 * @param {Block[]} blocks
 * @returns {HTMLElement[]}
 */
function elementsOf(blocks) {
  /** @type {HTMLElement[]} */
  const elements = [];
  for (const block of blocks) {
    const drawn = elementOf(block);
    drawn.dir = "auto";
    if ("depth" in block) drawn.style.marginInlineStart = `${Math.min(block.depth, DEEPEST) * INDENT_PX}px`;
    const last = elements.at(-1);
    if (block.kind !== "item") elements.push(drawn);
    else if (last instanceof HTMLUListElement) last.append(drawn);
    else elements.push(create("ul", drawn));
  }
  return elements;
}

/**
 * @param {Block} block
 * @returns {HTMLElement}
 */
function elementOf(block) {
  switch (block.kind) {
    case "heading":
      return create("h4", ...nodesOf(block.spans));
    case "paragraph":
      return create("p", ...nodesOf(block.spans));
    case "code":
      return create("pre", inOrder(block.text));
    case "item": {
      const item = create("li", ...nodesOf(block.spans));
      if (block.number !== null) item.setAttribute("value", String(block.number));
      return item;
    }
    case "table": {
      const rows = block.rows.map((cells, index) => {
        return create("tr", ...cells.map((spans) => create(index === 0 ? "th" : "td", ...nodesOf(spans))));
      });
      return create("table", ...rows);
    }
  }
}
