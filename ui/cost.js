// What an opened row has cost: the four counts, and a chart that is asked for only while it is in view.

import * as backend from "./backend.js";
import { find, fromTemplate, isInView, setText, svgElement } from "./dom.js";

const REFRESH_MS = 5000;
const CHART_HEIGHT = 30;
const BAR_STEP = 10;
const BAR_WIDTH = 8;

/**
 * @param {HTMLElement} parent The panel is added to it.
 * @returns {(cost: import("./types").Cost | null, session: string | null, task?: string) => void} With no session it draws no chart.
 */
export function costPanel(parent) {
  const element = fromTemplate("#cost-template");
  const figure = find("figure", element);
  const chart = find("svg", element);
  let drawnCounts = "";
  let askedAt = -Infinity;
  parent.append(element);

  /** @param {import("./types").Chart} bars */
  function drawChart({ heights, caption }) {
    figure.hidden = heights.length === 0;
    setText(find("figcaption", figure), caption);
    chart.setAttribute("aria-label", caption);
    chart.setAttribute("viewBox", `0 0 ${heights.length * BAR_STEP} ${CHART_HEIGHT}`);
    const bars = heights.map((share, index) => {
      const height = share > 0 ? Math.max(1, share * CHART_HEIGHT) : 0;
      return svgElement("rect", { x: index * BAR_STEP, y: CHART_HEIGHT - height, width: BAR_WIDTH, height });
    });
    chart.replaceChildren(...bars);
  }

  /** @param {[string, string][]} counts */
  function drawCounts(counts) {
    if (drawnCounts === JSON.stringify(counts)) return;
    drawnCounts = JSON.stringify(counts);
    const items = counts.map(([name, count]) => {
      const item = fromTemplate("#count-template");
      setText(find("dt", item), name);
      setText(find("dd", item), count);
      return item;
    });
    find("dl", element).replaceChildren(...items);
  }

  return (cost, session, task) => {
    element.hidden = !cost;
    if (!cost) return;
    setText(find("p", element), cost.summary);
    drawCounts(cost.counts);
    if (!session) figure.hidden = true;
    if (!session || performance.now() - askedAt < REFRESH_MS || !isInView(element)) return;
    askedAt = performance.now();
    // The row may have just ended, or be of a machine with an older TrueIdle.
    backend.tokenChart(session, task).then(drawChart, () => (figure.hidden = true));
  };
}
