// The sections and their sessions. A session that the person is looking at keeps its place.

import { find, fromTemplate, setText, showText } from "./dom.js";
import { isFiltering, matchesSession } from "./filter.js";
import { heightOf, lazySessionRow } from "./lazy-session.js";
import { accept, drawOffer } from "./offer.js";
import { keyedRows } from "./rows.js";
import { isUnderPointer, letRowsMove } from "./steady.js";

/** @typedef {import("./types").SectionRows} SectionRows */
/** @typedef {import("./types").SessionRow} SessionRow */
/** @typedef {{ heading: SectionRows, session?: SessionRow, isInView?: boolean }} Item A heading, or a session under it. */

/** @type {import("./types").Section[]} */
const ORDER = ["needs_you", "running", "finished", "idle"];

/** The rows that begin within this are made at once, since the window's height follows them. */
const FIRST_SCREEN_PX = 900;

const container = find("#sessions");
const drawRows = keyedRows(container, (/** @type {Item} */ item) => item.session?.key ?? item.heading.section, makeRow, matches);
/** @type {SectionRows[]} */
let drawn = [];
let isUnfolded = false;
/** @type {string | null} What the idle sessions are folded into, while they can be. */
let foldLabel = null;

/**
 * @param {import("./types").List} list
 * @returns {boolean} Whether the filter has left any session.
 */
export function drawList(list) {
  // With nothing else to show, folding would only leave the window blank.
  const isAllIdle = list.sections.every(({ section }) => section === "idle");
  foldLabel = isAllIdle || isFiltering() ? null : list.idle;
  const isFolded = foldLabel !== null && !isUnfolded;
  const shown = list.sections.filter(({ section }) => section !== "idle" || !isFolded);
  drawn = withHeldSessions(shown, list.sections);
  const hasRunning = drawn.some(({ section }) => section === "running");
  /** @type {Item[]} */
  const items = [];
  let top = 0;
  for (const rows of drawn) {
    // Beside a filter, "everything" and "all" could be taken to mean only what it shows.
    const stopsEverything = rows.section === (hasRunning ? "running" : "needs_you");
    const offer = isFiltering() ? null : stopsEverything ? list.stop_everything : rows.offer;
    const heading = { ...rows, offer };
    items.push({ heading });
    for (const session of rows.sessions) {
      const isWanted = matchesSession(session);
      items.push({ heading, session, isInView: isWanted && top < FIRST_SCREEN_PX });
      if (isWanted) top += heightOf(session);
    }
  }
  const idle = list.sections.find(({ section }) => section === "idle");
  if (idle && drawn.every(({ section }) => section !== "idle")) items.push({ heading: idle });
  drawRows(items);
  return items.some(({ session }) => session && matchesSession(session));
}

/**
 * @param {Item} item
 * @returns {boolean}
 */
function matches({ heading, session }) {
  return session ? matchesSession(session) : heading.sessions.some(matchesSession);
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
  const row = lazySessionRow(first.session);
  return { ...row, update: ({ session, isInView = false }) => session && row.update(session, isInView) };
}

/**
 * @param {SectionRows} first
 * @returns {import("./rows.js").Row<Item>}
 */
function headingRow(first) {
  const element = fromTemplate("#heading-template");
  const title = find("h2", element);
  const fold = find(".fold", element);
  const button = find(".offer", element);
  let { offer } = first;
  element.dataset.section = first.section;
  setText(title, first.heading);
  button.addEventListener("click", () => element.matches(".gone") || accept(offer));
  fold.addEventListener("click", () => {
    isUnfolded = !isUnfolded;
    letRowsMove();
    if (isUnfolded) element.scrollIntoView();
  });
  return {
    element,
    update({ heading }) {
      offer = heading.offer;
      drawOffer(button, offer);
      showText(fold, heading.section === "idle" ? foldLabel : null);
      fold.setAttribute("aria-expanded", String(isUnfolded));
      title.hidden = !fold.hidden;
    },
    markGone() {},
  };
}
