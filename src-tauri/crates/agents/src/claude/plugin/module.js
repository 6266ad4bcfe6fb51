// TrueIdle's module, which runs inside Claude Code. It starts `trueidle helper`, tells it what the session
// has cost, and obeys the four requests that come from it: stop tasks, delete a schedule, abort the turn, hold the
// wakes. A request holds only ids, since the model's own shell can reach the helper. No hook waits for the helper,
// which may be missing or frozen.
//
// The agent checks this file before loading it, and allows `$` to be passed only to a top-level function.

/**
 * The part of the agent's interface that is used here.
 * @typedef {{ id: string, status: string, parentId?: string, cost?: { usd: number } }} Subagent
 * @typedef {{ kind: string, percentUsed: number, resetsAt?: string }} RateLimit
 * @typedef {{ backgroundTaskId?: string, backgroundedByTurnAbort?: boolean }} CommandResult
 * @typedef {object} Agent
 * @property {{ list(): Promise<Subagent[]> }} agent
 * @property {{ sleep(ms: number): Promise<void> }} clock
 * @property {{ exists(path: string): Promise<boolean>, read(path: string): Promise<string>, write(path: string, text: string): Promise<void> }} fs
 * @property {{
 *   hookEnv(): Promise<Record<string, string>>,
 *   open(child: { argv: unknown[] }): Promise<{ token: unknown }>,
 *   read(child: { token: unknown }): Promise<{ stream?: string, text?: string }>,
 *   send(input: { token: unknown, text: string }): Promise<void>,
 * }} process
 * @property {{
 *   append(row: { message: object, agentId?: string }): Promise<unknown>,
 *   messages(range: { last: number }): Promise<{ toolResults?: { result?: CommandResult }[] }[]>,
 *   usage(): Promise<{ startedAt: number, cost?: { usd: number }, rateLimits?: RateLimit[] }>,
 * }} session
 * @property {{ call(input: object): Promise<{ isError?: boolean, deny?: string, result?: any }> }} tool
 * @property {{ abort(turn: { turnId: string }): Promise<void> }} turn
 * @typedef {($: Agent, event: any, next: (event: any) => Promise<unknown>) => unknown} Hook
 */

/**
 * What has happened, for the helper to record.
 * @typedef {{ ended?: string[], wakeups_cancelled?: boolean, turn_ended_at?: string, error?: string, price?: object, limits?: object[] }} Report
 * @typedef {{ id: string, at: number }} Deletion
 * @typedef {{ movedEarlier: string[], resolve: (report: Report) => void }} Abort
 */

const PROGRAM = "trueidle";

const DROP_REASON = "Stopped with TrueIdle";
const HOLD_REASON = "Over the budget set in TrueIdle. Nothing starts a turn until you type";
const WAKE_ORIGINS = ["task-notification", "scheduled-trigger"];
/** How often the cost is read while a turn runs, since the agent tells of it only at the end. */
const MEASURE_MS = 2000;
const MOST_TRIES = 3;
const RETRY_MS = 1000;
/** A helper that has run for this long did not fail to start. */
const SETTLED_MS = 60_000;
const RECENT_MESSAGES = 64;

/** @type {unknown} */
let helper;
let isServing = false;
let isInteractive = false;
/** @type {{ id: string, abort?: Abort } | undefined} */
let turn;
/** @type {Set<string>} The tasks whose end is no reason to wake the model. */
const stopped = new Set();
/** @type {string[]} The crons that a resume brought back. */
const deletedAgain = [];
/** @type {{ hasDroppedNews: boolean } | undefined} Set while no wake may start a turn. */
let hold;
/** @type {Set<string>} The agents whose turns run, with "" for the session's own. */
const runningTurns = new Set();
let turnBeganAt = new Date().toISOString();
let isMeasuring = false;
/** @type {Promise<unknown>} */
let lastMeasure = Promise.resolve();
/** @type {{ startedAt: number, opening: number, total: number, subagents: Map<string, number> } | undefined} What has been reported. */
let priced;
let reportedLimits = "[]";

const ignore = () => {};

/** @param {(event: string, hook: Hook) => void} on */
export function register(on) {
  on("session.start", async ($, event, next) => {
    isInteractive = event.isInteractive;
    keepHelper($);
    // A changed plugin starts again in the same process, and `performance` counts from its first start.
    const firstStart = Date.now() - performance.now();
    const deletions = await deletedElsewhere($).catch(() => []);
    await deleteAgain($, deletions.filter(({ at }) => at > firstStart)).catch(ignore);
    return next(event);
  });
  on("session.load", async ($, event, next) => {
    const alreadyRunning = await deletedElsewhere($).catch(() => []);
    const loaded = await next(event);
    await deleteAgain($, alreadyRunning).catch(ignore);
    return loaded;
  });
  on("turn.start", ($, event, next) => {
    if (event.agentId === undefined) {
      turn = { id: event.turnId };
      // A helper whose socket has been removed exits at any report, and is then started again.
      report($, {});
      keepHelper($);
      turnBeganAt = new Date().toISOString();
    }
    runningTurns.add(event.agentId ?? "");
    keepMeasuring($);
    return next(event);
  });
  on("session.measure", ($, event, next) => {
    measure($);
    return next(event);
  });
  on("turn.complete", async ($, event, next) => {
    // A headless run exits as soon as this hook has returned.
    await measure($);
    runningTurns.delete(event.agentId ?? "");
    if (turn && turn.id === event.turnId) {
      const { abort } = turn;
      turn = undefined;
      // Esc before any reply leaves no row. A headless turn is also aborted by a signal, which the person must hear of.
      if (!abort && event.isAborted && isInteractive) report($, { turn_ended_at: new Date().toISOString() });
      // A queued prompt, or the exit of a headless run, follows as soon as this hook has returned.
      abort?.resolve(await finishAbort($, abort).catch((error) => ({ error: messageOf(error) })));
    }
    return next(event);
  });
  on("prompt.submit", async ($, event, next) => {
    if (event.origin?.kind === "task-notification" && takeNotices(event.text)) return { drop: DROP_REASON };
    if (hold && WAKE_ORIGINS.includes(event.origin?.kind)) {
      hold.hasDroppedNews = true;
      return { drop: HOLD_REASON };
    }
    const hasDroppedNews = hold?.hasDroppedNews;
    hold = undefined;
    if (hasDroppedNews) await tell($, "The user's budget held back notices of background tasks and schedules. Some tasks may have ended.");
    return next(event);
  });
}

/** @param {Agent} $ */
async function keepMeasuring($) {
  if (isMeasuring) return measure($);
  isMeasuring = true;
  try {
    while (runningTurns.size > 0) {
      await measure($);
      await $.clock.sleep(MEASURE_MS);
    }
  } catch {
    // The agent is on its way out.
  }
  isMeasuring = false;
}

/**
 * Readings are taken one after another, since each is compared with the last.
 * @param {Agent} $
 */
function measure($) {
  const turns = [...runningTurns];
  const beganAt = turnBeganAt;
  lastMeasure = lastMeasure.then(() => reportCosts($, turns, beganAt)).catch(ignore);
  return lastMeasure;
}

/**
 * @param {Agent} $
 * @param {string[]} turns
 * @param {string} beganAt When the session's latest turn began.
 */
async function reportCosts($, turns, beganAt) {
  const { startedAt, cost, rateLimits = [] } = await $.session.usage();
  const subagents = await $.agent.list();
  // A subagent that is killed may never complete its turn.
  for (const { id, status } of subagents) if (status !== "running") runningTurns.delete(id);
  const total = cost?.usd ?? 0;
  const isNewConversation = priced?.startedAt !== startedAt || total < priced.total;
  if (!priced || isNewConversation) {
    priced = { startedAt, opening: total, total, subagents: new Map(subagents.map(({ id, cost }) => [id, cost?.usd ?? 0])) };
  }
  // What is not reported now is in the next rise.
  if (helper === undefined) return;
  const limits = rateLimits.map(asWindow);
  if (limits.length > 0 && JSON.stringify(limits) !== reportedLimits) report($, { limits });
  reportedLimits = JSON.stringify(limits);
  if (total === priced.total && !isNewConversation) return;

  const rises = [];
  let rest = total - priced.total;
  for (const { id, cost } of subagents) {
    const before = priced.subagents.get(id) ?? 0;
    const usd = Math.min((cost?.usd ?? 0) - before, rest);
    if (usd <= 0) continue;
    rises.push({ subagent: { task: id, usd } });
    priced.subagents.set(id, before + usd);
    rest -= usd;
  }
  // A workflow's agents are not listed, and nothing tells their part from the turn's.
  const hasUnlistedAgents = turns.some((turn) => turn !== "" && !subagents.some(({ id }) => id === turn));
  if (rest > 1e-9) rises.push(hasUnlistedAgents ? { background: { usd: rest } } : { turn: { began_at: beganAt, usd: rest } });
  priced.total = total;
  report($, { price: { total_usd: total, opening_usd: priced.opening, rises } });
}

/** @param {RateLimit} limit */
function asWindow({ kind, percentUsed, resetsAt }) {
  const name = kind.replace("five_hour", "5 hours").replace("seven_day", "7 days").replaceAll("_", " ");
  return { name, used_percent: percentUsed, resets_at: resetsAt && new Date(resetsAt).toISOString() };
}

/**
 * Whether a prompt tells only of tasks that were stopped here. The agent would say that the model stopped them.
 * @param {string} prompt
 */
function takeNotices(prompt) {
  // From the summary on, a task's own words may imitate any tag.
  const headers = prompt.split("<task-notification>").slice(1).map((notice) => notice.split("<summary>")[0] ?? "");
  const tasks = headers.map((header) => /<task-id>([^<]+)<.*<status>(?:killed|stopped)</s.exec(header)?.[1] ?? "");
  const areOurs = tasks.length > 0 && tasks.every((task) => stopped.has(task));
  if (areOurs) tasks.forEach((task) => stopped.delete(task));
  return areOurs;
}

/** @param {Agent} $ */
async function keepHelper($) {
  if (isServing) return;
  isServing = true;
  for (let tries = 1; tries <= MOST_TRIES; tries++) {
    const startedAt = Date.now();
    await serve($).catch(ignore);
    helper = undefined;
    if (Date.now() - startedAt > SETTLED_MS) tries = 0;
    await $.clock.sleep(RETRY_MS).catch(ignore);
  }
  isServing = false;
}

/**
 * Returns once the helper has exited.
 * @param {Agent} $
 */
async function serve($) {
  const { CLAUDE_PID } = await $.process.hookEnv();
  const { token } = await $.process.open({ argv: [PROGRAM, "helper", CLAUDE_PID] });
  helper = token;
  report($, { ended: deletedAgain });
  for (let rest = ""; ; ) {
    const { stream, text } = await $.process.read({ token });
    if (text === undefined) return;
    if (stream !== "stdout") continue;
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) answer($, line).catch(ignore);
  }
}

/**
 * @param {Agent} $
 * @param {Report & { number?: number }} news
 */
function report($, news) {
  if (helper !== undefined) $.process.send({ token: helper, text: `${JSON.stringify(news)}\n` }).catch(ignore);
}

/**
 * @param {Agent} $
 * @param {string} line
 */
async function answer($, line) {
  const { number, by, request } = JSON.parse(line);
  const outcome = await obey($, request, by).catch((error) => ({ error: messageOf(error) }));
  report($, { number, ...outcome });
}

/**
 * @param {Agent} $
 * @param {any} request
 * @param {string} by
 * @returns {Promise<Report>}
 */
async function obey($, request, by) {
  // Whoever asked has given up, and the turn that runs now may be another.
  if (!(Date.now() <= Date.parse(by))) throw new Error("the request came too late");
  if (request.stop_tasks) return stopTasks($, request.stop_tasks);
  if (request.delete_schedule) return deleteSchedule($, request.delete_schedule);
  if (request === "abort_turn") return abortTurn($);
  if (request === "hold_wakes") {
    hold ??= { hasDroppedNews: false };
    return {};
  }
  throw new Error("the plugin does not know that request");
}

/** @param {unknown} error */
function messageOf(error) {
  return String(/** @type {{ message?: string }} */ (error)?.message ?? error).slice(0, 300);
}

/**
 * @param {Agent} $
 * @param {{ tool: "TaskStop" | "CronList" | "CronDelete" | "ScheduleWakeup", [field: string]: unknown }} input
 */
async function call($, input) {
  const { isError, deny, result } = await $.tool.call(input);
  if (isError || deny) throw new Error(deny ?? String(result).replace(/^Error: /, ""));
  return result;
}

/**
 * It reaches the model with its next request, and causes none. Only ids that the agent has accepted may be in it.
 * @param {Agent} $
 * @param {string} text
 * @param {string} [agentId]
 */
async function tell($, text, agentId) {
  const message = { type: "user", content: [{ type: "text", text }] };
  await $.session.append(agentId ? { message, agentId } : { message }).catch(ignore);
}

/**
 * @param {Agent} $
 * @param {{ tasks: string[], owner: string | null, are_all_its_work: boolean }} request
 * @returns {Promise<Report>}
 */
async function stopTasks($, { tasks, owner, are_all_its_work }) {
  const subagents = await $.agent.list();
  const subagent = subagents.find(({ id }) => id === owner);
  // A subagent that only waits for this work would run again to hear of its end, and then wake the model.
  const goesToo = subagent?.status === "waiting" && are_all_its_work;
  const targets = goesToo ? [subagent.id] : tasks;
  const outcomes = await Promise.allSettled(targets.map((task) => stopTask($, task, subagents)));
  const ended = targets.filter((_, index) => outcomes[index]?.status === "fulfilled");
  const failure = outcomes.find((outcome) => outcome.status === "rejected");
  if (ended.length > 0) {
    const note =
      `The user stopped background task ${ended.join(", ")} on purpose, with TrueIdle. It did not fail. ` +
      "Do not restart it or start a replacement unless the user asks you to.";
    await tell($, note);
    if (subagent && !goesToo) await tell($, note, subagent.id);
  }
  return { ended: goesToo && !failure ? tasks : ended, error: failure && messageOf(failure.reason) };
}

/**
 * @param {Agent} $
 * @param {string} task
 * @param {Subagent[]} subagents
 */
async function stopTask($, task, subagents) {
  const doomed = new Set([task]);
  for (const id of doomed) subagents.filter(({ parentId }) => parentId === id).forEach((child) => doomed.add(child.id));
  // A notice can be submitted before the call has returned.
  doomed.forEach((id) => stopped.add(id));
  await call($, { tool: "TaskStop", task_id: task }).catch((error) => {
    doomed.forEach((id) => stopped.delete(id));
    throw error;
  });
  // The agent may leave a subagent's own subagents running. Those that it has ended refuse.
  for (const id of [...doomed].slice(1)) await call($, { tool: "TaskStop", task_id: id }).catch(ignore);
}

/**
 * @param {Agent} $
 * @param {{ task: string, wakeup: boolean }} request
 * @returns {Promise<Report>}
 */
async function deleteSchedule($, { task, wakeup }) {
  const advice = "on purpose, with TrueIdle. Do not schedule it again unless the user asks you to.";
  if (wakeup) {
    const { cancelledWakeups } = await call($, { tool: "ScheduleWakeup", stop: true });
    if (cancelledWakeups > 0) await tell($, `The user cancelled the pending wake-up ${advice}`);
    return { wakeups_cancelled: true };
  }
  // A cron that the agent does not have is over already.
  if ((await crons($)).includes(task)) {
    await call($, { tool: "CronDelete", id: task });
    await $.fs.write(`${await deletedCrons($)}/${task}`, String(Date.now())).catch(ignore);
    await tell($, `The user deleted the scheduled job ${task} ${advice}`);
  }
  return { ended: [task] };
}

/**
 * @param {Agent} $
 * @returns {Promise<string[]>}
 */
async function crons($) {
  /** @type {{ jobs: { id: string }[] }} */
  const { jobs } = await call($, { tool: "CronList" });
  return jobs.map(({ id }) => id);
}

/**
 * A folder with a file for each, which holds the time of the deletion. It outlasts a reboot, and needs no TrueIdle.
 * @param {Agent} $
 */
async function deletedCrons($) {
  return `${(await $.process.hookEnv()).CLAUDE_PLUGIN_DATA}/deleted-crons`;
}

/**
 * The crons of this process that the person has deleted in another.
 * @param {Agent} $
 * @returns {Promise<Deletion[]>}
 */
async function deletedElsewhere($) {
  const folder = await deletedCrons($);
  if (!(await $.fs.exists(folder))) return [];
  const found = [];
  for (const id of await crons($)) {
    const file = `${folder}/${id}`;
    if (await $.fs.exists(file)) found.push({ id, at: Number(await $.fs.read(file)) });
  }
  return found;
}

/**
 * A resume brings a deleted cron back, unless a turn ran after the deletion.
 * @param {Agent} $
 * @param {Deletion[]} alreadyRunning These stay: two processes on one conversation each have a copy, and the person deleted the other's.
 */
async function deleteAgain($, alreadyRunning) {
  for (const { id } of await deletedElsewhere($)) {
    if (alreadyRunning.some((cron) => cron.id === id)) continue;
    await call($, { tool: "CronDelete", id });
    deletedAgain.push(id);
    report($, { ended: [id] });
  }
}

/**
 * @param {Agent} $
 * @returns {Promise<Report>}
 */
async function abortTurn($) {
  const running = turn;
  const movedEarlier = await movedCommands($);
  if (!running || running !== turn) throw new Error("no turn is running");
  return new Promise((resolve, reject) => {
    running.abort = { movedEarlier, resolve };
    $.turn.abort({ turnId: running.id }).catch((error) => {
      running.abort = undefined;
      reject(error);
    });
  });
}

/**
 * @param {Agent} $
 * @param {Abort} abort
 * @returns {Promise<Report>}
 */
async function finishAbort($, { movedEarlier }) {
  const turn_ended_at = new Date().toISOString();
  const ended = (await movedCommands($)).filter((task) => !movedEarlier.includes(task));
  // A task may have ended by itself.
  await Promise.allSettled(ended.map((task) => stopTask($, task, [])));
  await tell(
    $,
    "The user interrupted this turn on purpose, with TrueIdle, which also ended any command that it was waiting for. " +
      "Do not retry or continue that work unless the user asks you to.",
  );
  return { ended, turn_ended_at };
}

/**
 * An abort moves a foreground command to the background, where it would run on.
 * @param {Agent} $
 */
async function movedCommands($) {
  const messages = await $.session.messages({ last: RECENT_MESSAGES });
  const results = messages.flatMap(({ toolResults }) => toolResults ?? []).map(({ result }) => result);
  return results.flatMap((result) => (result?.backgroundedByTurnAbort && result.backgroundTaskId) || []);
}
