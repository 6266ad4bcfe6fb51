// TrueIdle's plugin for OpenCode. `trueidle hooks install` writes it, and `trueidle hooks uninstall` removes it.
// It notes what each session does in a file of its own, and aborts a session when TrueIdle asks.
// No hook waits for anything or throws, so a fault here cannot hold the agent up.

import fs from "node:fs";
import net from "node:net";
import path from "node:path";

const NOTES = "";

const LARGEST_FILE = 256 << 10;
const LONGEST_TEXT = 4000;
/** More than TrueIdle keeps of a reply. */
const LONGEST_REPLY = 72_000;
const SOONEST_RETRY_MS = 1000;
const LATEST_RETRY_MS = 30_000;
const MOST_UNWRITTEN = 1000;
const KEPT_MS = 7 * 86_400_000;
/** A setting or another plugin may answer at once, and then nobody was asked. */
const ASKED_AFTER_MS = 300;
/** By then a call has said that it started a session, if one did. */
const CLAIMED_WITHIN_MS = 100;
/** A prompt that comes this soon after the end of another plugin's session is that plugin's report of it. */
const REPORTED_WITHIN_MS = 5000;
const LOOKUP_MS = 2000;
const MODE = process.argv[1]?.includes("worker") ? "terminal" : process.argv.includes("run") ? "headless" : "server";
/** Nothing says that the person has left a session, so one that has rested this long makes way for the next. */
const LEFT_AFTER_MS = MODE === "server" ? 3_600_000 : 10_000;

/**
 * @typedef {object} Notes
 * @property {string} file
 * @property {object} hello Its first line.
 * @property {string[]} unwritten
 * @property {boolean} mustBegin The file is to be begun anew before the next line.
 * @property {number} [retryMs] Set while a write waits to be tried again.
 */

/**
 * @typedef {object} Session
 * @property {any} info OpenCode's own record.
 * @property {any} client
 * @property {Session} [parent]
 * @property {Notes} [notes] Only one with no parent has any, from its first turn on.
 * @property {boolean} [isBusy]
 * @property {number} [restedAt]
 * @property {string} [call] The call that last set it to work. Another plugin can do so with none.
 * @property {boolean} [isAwaited] A call of its parent's waits for it.
 * @property {boolean} [isUnreported] Another plugin set it to work, and its parent has had no prompt since it ended.
 * @property {string} [errand]
 * @property {boolean} [hasRow]
 * @property {any} [reply] The turn's latest message from the model.
 * @property {any} [error]
 * @property {Set<string>} open Its calls and questions.
 * @property {Usage} [total] Only one with no parent has any, and it includes its subagents.
 * @property {Set<string>} [counted] The messages that are in its total.
 */

/**
 * Counts that do not overlap. OpenCode gives a cost of 0 for a model whose price it does not know.
 * @typedef {{tokens: {input: number, output: number, cache_read: number, cache_write: number}, usd?: number}} Usage
 */

/** @typedef {{sessions: Map<string, Session>, clients?: WeakSet<object>, queue: Promise<unknown>, socket?: string}} Host */

/** @type {Host} OpenCode loads this once for each instance, and again whenever it reloads. */
const host = (/** @type {any} */ (globalThis)[Symbol.for("trueidle")] ??= {
  sessions: new Map(),
  queue: Promise.resolve(),
});

/** @param {() => unknown} step */
function inOrder(step) {
  host.queue = host.queue.then(step).catch(() => {});
}

/** @type {(session: Session) => Session} */
const rootOf = (session) => (session.parent ? rootOf(session.parent) : session);

/** @type {(text: unknown) => string | undefined} */
const short = (text) => (typeof text === "string" ? text.slice(0, LONGEST_TEXT).toWellFormed() : undefined);

/** A reply's end is kept too, since its question is there.
 * @type {(text: string) => string} */
const whole = (text) => (text.length > LONGEST_REPLY ? `${text.slice(0, LONGEST_REPLY)} ${text.slice(-LONGEST_TEXT)}` : text).toWellFormed();

/** @type {(note: object) => string} */
const line = (note) => `${JSON.stringify({ timestamp: new Date().toISOString(), ...note })}\n`;

/** @type {(root: Session) => boolean} */
const isAtRest = (root) => [...host.sessions.values()].every((session) => rootOf(session) !== root || !(session.isBusy || session.hasRow));

/** @type {(session: Session, says: string, facts?: object) => void} */
function note(session, says, facts = {}) {
  const root = rootOf(session);
  if (!root.notes) return;
  const { unwritten, retryMs } = root.notes;
  unwritten.push(line({ says, by: session.parent && session.info.id, ...facts }));
  if (unwritten.length > MOST_UNWRITTEN) unwritten.shift();
  if (!retryMs) write(root, root.notes);
}

/** The pid and its start name this process only in one boot and one pid namespace. */
function linuxIdentity() {
  if (process.platform !== "linux") return {};
  const stat = fs.readFileSync("/proc/self/stat", "utf8");
  return {
    ticks: Number(stat.slice(stat.lastIndexOf(")") + 2).split(" ")[19]),
    boot: fs.readFileSync("/proc/sys/kernel/random/boot_id", "utf8").trim(),
    namespace: fs.statSync("/proc/self/ns/pid").ino,
  };
}

/** @param {Session} root */
function beginFile(root) {
  const { id, directory, time } = root.info;
  const since = new Date();
  const born = new Date(Date.now() - process.uptime() * 1000);
  // A session names the version that began it, and any later one may have resumed it.
  const version = time?.created >= born.getTime() ? root.info.version : undefined;
  if (!root.notes) countEarlierCalls(root).catch(() => {});
  root.notes ??= {
    file: path.join(NOTES, `${process.pid}-${since.getTime()}-${id}.jsonl`),
    hello: { says: "opencode", since, pid: process.pid, ...linuxIdentity(), born, mode: MODE, session: id, cwd: directory, version },
    unwritten: [],
    mustBegin: true,
  };
  root.notes.mustBegin = true;
  if (!root.notes.retryMs) write(root, root.notes);
  if (root.total) note(root, "total", { usage: root.total });
}

/**
 * Adds a message's call to the total, and returns it unless it has been counted or is a fork's copy.
 * @type {(root: Session, message: any) => Usage | undefined}
 */
function count(root, { id, role, time, tokens, cost }) {
  if (role !== "assistant" || !tokens || time.created < root.info.time?.created || root.counted?.has(id)) return undefined;
  const own = { input: tokens.input, output: tokens.output + tokens.reasoning, cache_read: tokens.cache.read, cache_write: tokens.cache.write };
  // A message has only zeros until its reply has ended.
  if (!Object.values(own).some(Boolean)) return undefined;
  (root.counted ??= new Set()).add(id);
  const total = (root.total ??= { tokens: { input: 0, output: 0, cache_read: 0, cache_write: 0 } });
  total.tokens.input += own.input;
  total.tokens.output += own.output;
  total.tokens.cache_read += own.cache_read;
  total.tokens.cache_write += own.cache_write;
  if (cost > 0) total.usd = (total.usd ?? 0) + cost;
  return { tokens: own, usd: cost || undefined };
}

/**
 * A resumed session goes on from its total. The notes do not wait for this.
 * @param {Session} root
 */
async function countEarlierCalls(root) {
  const askedAt = Date.now();
  /** @type {any[]} */
  const earlier = [];
  const ids = [root.info.id];
  for (const id of ids) {
    const messages = await root.client.session.messages({ path: { id } });
    for (const { info } of messages.data ?? []) if (info.time.completed < askedAt) earlier.push(info);
    const children = await root.client.session.children({ path: { id } });
    for (const child of children.data ?? []) ids.push(child.id);
  }
  inOrder(() => {
    const added = earlier.filter((message) => count(root, message));
    if (added.length > 0) note(root, "total", { usage: root.total });
  });
}

/** Writes what waits, or tries again later, as after a moment of full disk.
 * @type {(root: Session, notes: Notes) => void} */
function write(root, notes) {
  // An empty file fits on a full disk, and tells TrueIdle that the notes are behind.
  const sign = `${notes.file}.behind`;
  try {
    if (notes.mustBegin || !fs.existsSync(notes.file)) {
      const opening = line({ ...notes.hello, socket: host.socket }) + line({ says: "title", text: short(root.info.title) });
      fs.writeFileSync(`${notes.file}.new`, opening, { mode: 0o600 });
      fs.renameSync(`${notes.file}.new`, notes.file);
      notes.mustBegin = false;
    }
    appendWhole(notes.file, notes.unwritten);
    if (notes.retryMs) fs.rmSync(sign, { force: true });
    notes.retryMs = undefined;
  } catch {
    // The folder goes when the plugin is uninstalled.
    if (!fs.existsSync(NOTES)) {
      Object.assign(notes, { unwritten: [], retryMs: undefined });
      return;
    }
    notes.retryMs = notes.retryMs ? Math.min(2 * notes.retryMs, LATEST_RETRY_MS) : SOONEST_RETRY_MS;
    setTimeout(inOrder, notes.retryMs, () => write(root, notes)).unref();
    fs.writeFile(sign, "", () => {});
  }
}

/** Takes each line off the list once it is in the file. Half of a line is taken back.
 * @type {(file: string, lines: string[]) => void} */
function appendWhole(file, lines) {
  while (lines.length > 0) {
    const { size } = fs.statSync(file);
    try {
      fs.appendFileSync(file, lines[0] ?? "");
    } catch (error) {
      fs.truncateSync(file, size);
      throw error;
    }
    lines.shift();
  }
}

/** @param {Session} root */
function leave(root) {
  note(root, "left");
  for (const [id, session] of host.sessions) if (rootOf(session) === root) host.sessions.delete(id);
}

/** @type {(client: any, id: string, known?: any) => Promise<Session>} */
async function find(client, id, known) {
  let session = host.sessions.get(id);
  if (!session) {
    const late = () => new Promise((resolve) => setTimeout(resolve, LOOKUP_MS).unref());
    const info = known ?? (await Promise.race([client.session.get({ path: { id } }).catch(() => {}), late()]))?.data ?? { id };
    session = { info, client, parent: info.parentID && (await find(client, info.parentID)), open: new Set() };
    host.sessions.set(id, session);
  }
  return Object.assign(session, { client });
}

/**
 * The ids of the sessions that another plugin has started under this one, and that have just ended.
 * @param {Session} parent
 */
function takeUnreported(parent) {
  const ids = [];
  for (const [id, child] of host.sessions) {
    if (child.parent !== parent || !child.isUnreported) continue;
    child.isUnreported = false;
    if (Date.now() - (child.restedAt ?? 0) < REPORTED_WITHIN_MS) ids.push(id);
  }
  return ids;
}

/** @type {(session: Session, parts: any[]) => void} */
function prompted(session, parts) {
  const root = rootOf(session);
  const named = parts.find((part) => part.synthetic)?.text?.match(/^<task id="([\w-]+)"/)?.[1];
  const news = named ? [named] : takeUnreported(session);
  const size = root.notes && fs.statSync(root.notes.file, { throwIfNoEntry: false })?.size;
  if (!size || (size > LARGEST_FILE && !news.length && isAtRest(root))) beginFile(root);
  for (const id of news) note(session, "woken", { id });
  if (news.length || session.parent) return;
  note(session, "prompted");
  for (const other of host.sessions.values()) {
    const hasRested = !other.parent && Date.now() - (other.restedAt ?? Infinity) > LEFT_AFTER_MS;
    if (other !== root && hasRested && isAtRest(other)) leave(other);
  }
}

/** @param {Session} session */
function showRow(session) {
  if (session.isAwaited || session.hasRow || !session.parent) return;
  session.hasRow = true;
  note(session.parent, "delegated", { id: session.info.id, text: short(session.info.title), errand: session.errand });
}

/** @param {Session} session */
function beginTurn(session) {
  session.error = undefined;
  if (session.isBusy) return;
  Object.assign(session, { isBusy: true, reply: undefined });
  if (!rootOf(session).notes) beginFile(rootOf(session));
  if (!session.parent) note(session, "busy");
  else if (session.call) showRow(session);
  else setTimeout(inOrder, CLAIMED_WITHIN_MS, () => session.isBusy && showRow(session)).unref();
}

/** @param {Session} session */
function endTurn(session) {
  for (const id of session.open) close(session, id);
  const { reply, isBusy, hasRow } = session;
  const error = session.error ?? reply?.error;
  // A refusal ends the turn on its tool call, and an abort between two requests reports no error.
  const isWhole = reply?.structured !== undefined || (reply?.finish && reply.finish !== "tool-calls");
  const how = error ? (error.name === "MessageAbortedError" ? "aborted" : "failed") : isWhole ? "whole" : "cut";
  Object.assign(session, { isBusy: false, hasRow: false, restedAt: Date.now() });
  if (hasRow && !session.call) session.isUnreported = true;
  if (session.parent ? hasRow : isBusy) note(session, "idle", { how, text: short(error?.data?.message ?? error?.name) });
}

/** @type {(session: Session, id: string, failed?: boolean) => void} */
function close(session, id, failed = true) {
  if (session.open.delete(id)) note(session, "closed", { id, failed });
}

/** @type {(session: Session, part: any) => void} */
function called(session, { callID: id, tool, state: { status, input, metadata } }) {
  if (status === "running" && !session.open.has(id) && session.isBusy) {
    session.open.add(id);
    const subject = ["command", "filePath", "pattern", "url", "query", "description"].map((field) => input?.[field]).find(Boolean);
    note(session, "called", { id, tool, text: short(subject) });
  }
  const child = tool === "task" && status === "running" && host.sessions.get(metadata?.sessionId);
  if (child && child.call !== id) {
    Object.assign(child, { call: id, isAwaited: !metadata.background, errand: short(input?.prompt) });
    showRow(child);
  }
  if (status === "completed" || status === "error") close(session, id, status === "error");
}

/** @type {(session: Session, id: string, tool: string, subject: unknown) => void} */
function asked(session, id, tool, subject) {
  session.open.add(id);
  const tell = () => session.open.has(id) && note(session, "asked", { id, tool, text: short(subject) });
  setTimeout(inOrder, ASKED_AFTER_MS, tell).unref();
}

/** @type {Record<string, (session: Session, facts: any) => unknown>} */
const HANDLERS = {
  "session.created": () => {},
  "session.updated": (session, { info }) => {
    if (info.title !== session.info.title && !session.parent) note(session, "title", { text: short(info.title) });
    session.info = info;
  },
  "session.deleted": (session) => (session.parent ? endTurn(session) : leave(session)),
  "session.status": (session, { status }) => (status.type === "idle" ? endTurn(session) : beginTurn(session)),
  "session.error": (session, { error }) => {
    // A prompt can fail before its turn begins, or be said to have failed only after it.
    const isOutsideATurn = !session.isBusy && error?.name !== "MessageAbortedError";
    if (isOutsideATurn) beginTurn(session);
    session.error = error ?? { name: "UnknownError" };
    if (isOutsideATurn) endTurn(session);
  },
  "message.updated": (session, { info }) => {
    if (info.role === "assistant" && !(info.time.created < session.reply?.time.created)) session.reply = info;
    const usage = rootOf(session).notes && count(rootOf(session), info);
    if (usage) note(session, "spent", { id: info.id, usage });
  },
  "message.part.updated": (session, { part }) => {
    if (part.type === "tool") called(session, part);
    if (part.type === "text" && part.time?.end && part.text && session.isBusy) note(session, "said", { text: whole(part.text) });
  },
  "permission.asked": (session, { id, permission, metadata, patterns }) =>
    asked(session, id, permission, (permission === "bash" && metadata?.command) || patterns?.join(", ")),
  "question.asked": (session, { id, questions }) => asked(session, id, "question", questions?.[0]?.question),
  "permission.replied": (session, { requestID }) => close(session, requestID),
  "question.replied": (session, { requestID }) => close(session, requestID),
  "question.rejected": (session, { requestID }) => close(session, requestID),
};

/** The request is a session's id on a line, and the answer is `ok` or the reason why not. */
function listen() {
  const socket = path.join(NOTES, `${process.pid}-${Date.now()}.sock`);
  const server = net.createServer((call) => {
    call.on("error", () => {});
    call.once("data", async (request) => {
      const id = String(request).trim();
      const answer = await host.sessions.get(id)?.client.session.abort({ path: { id } }).catch(() => {});
      call.end(answer?.data === true ? "ok\n" : "OpenCode did not abort it.\n");
    });
  });
  server.on("error", () => {});
  server.listen(socket, () => (host.socket = socket)).unref();
}

/** An ended session's file is kept for a while, since it says whose a leftover is. */
function sweep() {
  for (const name of fs.readdirSync(NOTES)) {
    const file = path.join(NOTES, name);
    if (Date.now() - fs.statSync(file).mtimeMs < KEPT_MS) continue;
    try {
      // Signal 0 only asks whether the process is there.
      process.kill(parseInt(name), 0);
    } catch {
      fs.rmSync(file, { force: true });
    }
  }
}

/** @param {{client: any}} instance */
export const TrueIdle = async ({ client }) => {
  // The plugin may be installed in two of OpenCode's folders. An editor makes two instances for one folder, so only the client tells a copy.
  host.clients ??= new WeakSet();
  if (host.clients.has(client)) return {};
  if (!("socket" in host)) [listen, sweep].forEach(inOrder);
  host.socket ??= undefined;
  host.clients.add(client);
  return {
    /** @param {{event: {type: string, properties: any}}} input */
    event: async ({ event: { type, properties } }) => {
      const handle = HANDLERS[type];
      const id = properties?.sessionID;
      const known = type.startsWith("session.") ? properties?.info : undefined;
      if (handle && id) inOrder(async () => handle(await find(client, id, known), properties));
    },
    /** @type {(input: any, output: any) => Promise<void>} */
    "chat.message": async (input, output) => inOrder(async () => prompted(await find(client, input.sessionID), output.parts)),
    /** @type {(input: any, output: any) => Promise<void>} */
    "shell.env": async ({ sessionID, callID }, { env }) => {
      const session = host.sessions.get(sessionID);
      if (session) Object.assign(env, { TRUEIDLE_OPENCODE_SESSION: rootOf(session).info.id, TRUEIDLE_OPENCODE_CALL: callID ?? "" });
    },
    dispose: async () => {
      host.clients?.delete(client);
      for (const session of host.sessions.values()) {
        if (session.client === client && !session.parent) inOrder(() => note(session, "disposed"));
      }
    },
  };
};
