// The sections and their sessions. A session that the person is looking at keeps its place.

import { find, fromTemplate, setText, showText } from "./dom.js";
import { accept, drawOffer } from "./offer.js";
import { keyedRows } from "./rows.js";
import { sessionRow } from "./session.js";
import { isUnderPointer } from "./steady.js";

/** @typedef {import("./types").SectionRows} SectionRows */
/** @typedef {import("./types").SessionRow} SessionRow */
/** @typedef {{ heading: SectionRows, session?: SessionRow }} Item A heading, or a session under it. */

/** @type {import("./types").Section[]} */
const ORDER = ["needs_you", "finished", "running", "idle"];

const container = find("#sessions");
const fold = find("#fold");
const drawRows = keyedRows(container, (/** @type {Item} */ item) => item.session?.key ?? item.heading.section, makeRow);
/** @type {SectionRows[]} */
let drawn = [];
let isUnfolded = false;

/** @param {() => void} redraw */
export function wireFold(redraw) {
  fold.addEventListener("click", () => {
    isUnfolded = !isUnfolded;
    redraw();
    container.querySelector("[data-section=idle]")?.scrollIntoView();
  });
}

/** @param {import("./types").List} list */
export function drawList(list) {
  // With nothing else to show, folding would only leave the window blank.
  const isAllIdle = list.sections.every(({ section }) => section === "idle");
  showText(fold, isAllIdle ? null : list.idle);
  fold.setAttribute("aria-expanded", String(isUnfolded));
  showText(find("#more-ended"), list.more_ended);
  const shown = list.sections.filter(({ section }) => section !== "idle" || isUnfolded || isAllIdle);
  drawn = withHeldSessions(shown, list.sections);
  drawRows(drawn.flatMap((heading) => [{ heading }, ...heading.sessions.map((session) => ({ heading, session }))]));
}

/**
 * @param {SectionRows[]} shown
 * @param {SectionRows[]} all
 * @returns {SectionRows[]}
 */
function withHeldSessions(shown, all) {
  const sections = new Map(shown.map((rows) => [rows.section, { ...rows, sessions: [...rows.sessions] }]));
  const places = new Map(all.flatMap(({ section, sessions }) => sessions.map((session) => [session.key, { section, session }])));
  for (const before of drawn) {
    before.sessions.forEach((old, index) => {
      const now = places.get(old.key);
      if ((now?.section === before.section && sections.has(now.section)) || !isHeld(old, before.section, now)) return;
      for (const rows of sections.values()) rows.sessions = rows.sessions.filter(({ key }) => key !== old.key);
      const section = sections.get(before.section) ?? { ...before, sessions: [] };
      section.sessions.splice(index, 0, now?.session ?? { ...old, seen: null });
      sections.set(before.section, section);
    });
  }
  return ORDER.flatMap((name) => sections.get(name) ?? []).filter(({ sessions }) => sessions.length > 0);
}

/**
 * Opening a session marks it as seen, which must not take it away.
 * @param {SessionRow} old
 * @param {import("./types").Section} section
 * @param {{ section: import("./types").Section, session: SessionRow }} [now]
 * @returns {boolean}
 */
function isHeld(old, section, now) {
  const row = container.querySelector(`[data-session="${CSS.escape(old.key)}"]`);
  if (!row || (!now && !old.past)) return false;
  const isInUse = row.matches(".open") || row.querySelector(":focus-visible, .ended-task [aria-expanded=true]") !== null;
  const sinks = !now || (ORDER.indexOf(now.section) > ORDER.indexOf(section) && now.session.tone !== "working");
  return isUnderPointer(row) || row.querySelector(".session-menu[aria-expanded=true]") !== null || (isInUse && sinks);
}

/**
 * @param {Item} first
 * @returns {import("./rows.js").Row<Item>}
 */
function makeRow(first) {
  if (!first.session) return headingRow(first.heading);
  const row = sessionRow(first.session);
  return { ...row, update: ({ session }) => session && row.update(session) };
}

/**
 * @param {SectionRows} heading
 * @returns {import("./rows.js").Row<Item>}
 */
function headingRow({ section, heading, offer }) {
  const element = fromTemplate("#heading-template");
  const button = find("button", element);
  element.dataset.section = section;
  setText(find("h2", element), heading);
  button.setAttribute("aria-label", offer?.full_label ?? "");
  button.addEventListener("click", () => element.matches(".gone") || accept(offer));
  drawOffer(button, offer);
  return { element, update() {}, markGone() {} };
}
