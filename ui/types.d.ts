// Generated from the Rust types: UPDATE_TYPES=1 cargo test -p trueidle-tray

export type Agent = "claude-code" | "codex";

export type AlertKind = "done" | "failed" | "unfinished" | "stalled" | "needs_input" | "runaway";

export type Ending = "completed" | "failed" | "stopped";

export type Ignore = "once" | "always" | "undo";

export type Notifications = { done: boolean, failed: boolean, unfinished: boolean, stalled: boolean, needs_input: boolean, runaway: boolean, sound: boolean, shortest_work_seconds: number, muted_projects: Array<string>, paused: boolean, };

export type Page = { snapshot: snapshot, summary: string,
/**
 * Each session's project name and state in words, by its key.
 */
headings: { [key in SessionKey]: [string, string] }, watching: Array<string>, demo: boolean, pinned: boolean,
/**
 * The desktop lets the window choose its place and stay on top.
 */
placeable: boolean,
/**
 * Sent once each: something to tell the person, and a dialog to open.
 */
message: string | null, prompt: Prompt | null, };

export type Preferences = { settings: Settings, file: string, problems: Array<string>, plugin: boolean, };

export type Prompt = { "dialog": "reset", session: SessionKey, } | { "dialog": "no_terminal", resume: Resume, } | { "dialog": "settings" };

export type Question = {
/**
 * The question, or the command that waits for permission.
 */
text: string | null, since: Time, };

export type Rest = { kind: AlertKind, at: Time, text: string | null, };

export type Resume = { session: SessionId, cwd: string | null,
/**
 * A shell command, quoted so that it is safe to paste.
 */
command: string, };

export type Rule = { project: string,
/**
 * For a schedule, its prompt.
 */
command: string, };

export type RunawayLimits = { output_mib: number, output_mib_per_minute: number, wakes_per_minute: number, };

export type SessionId = string;

export type SessionKey = string;

export type SessionState = "needs_input" | "working" | "background" | "scheduled" | "idle" | "ended" | "unknown";

export type SessionView = { id: SessionId, agent: Agent, pid: number | null, cwd: string | null, title: string | null, state: SessionState,
/**
 * The model is at work.
 */
turn_running: boolean,
/**
 * A turn, an owed wake, a question or a task holds the session from true idle.
 */
busy: boolean, tasks: Array<TaskView>, key: SessionKey, turn_started_at: Time | null, question: Question | null,
/**
 * How it came to rest, unless the person caused that or it is at work again.
 */
last_rest: Rest | null,
/**
 * While it is idle: what it last said, and which of its tasks came to a bad end.
 */
last_reply: string | null, setbacks: Array<Setback>, resettable: boolean,
/**
 * Its process serves other sessions too, so Reset ends its work and leaves the process.
 */
shared_host: boolean,
/**
 * Not busy, and for long enough to be sure of it.
 */
at_rest: boolean,
/**
 * A turn has ended in this process.
 */
has_worked: boolean, };

export type Setback = { name: string, how: Ending, };

export type Settings = { roots: Array<string>, notifications: Notifications, runaway: RunawayLimits, ignore: Array<Rule>, };

export type TaskDetails = {
/**
 * The end of it.
 */
output: string | null, output_bytes: number | null, printed_at: Time | null, processes: number,
/**
 * All the processor time that they have used. Two readings give a rate.
 */
cpu_seconds: number, memory_bytes: number,
/**
 * The TCP ports that they listen on.
 */
ports: Array<number>, };

export type TaskId = string;

export type TaskKind = "shell" | "monitor" | "subagent" | "workflow" | "schedule" | "other";

export type TaskState = "running" | "stopping";

export type TaskView = { id: TaskId, kind: TaskKind, description: string | null, command: string | null, started_at: Time, state: TaskState, parent: TaskId | null, stoppable: boolean, ignored: boolean, orphaned: boolean,
/**
 * A process that outlived its task. It holds nothing, and only its own Stop ends it.
 */
leftover: boolean, ignored_by_rule: boolean,
/**
 * The same command was stopped earlier in this session.
 */
restarted: boolean,
/**
 * The limit that it has passed.
 */
runaway: string | null, why_not_stoppable: string | null,
/**
 * Why the last Stop failed.
 */
stop_error: string | null,
/**
 * A schedule in words.
 */
schedule: string | null, next_fire_at: Time | null,
/**
 * How often it has woken the model.
 */
wakes: number, last_tool: string | null, tool_calls: number | null, };

export type Time = string;

export type snapshot = { "type": "snapshot", version: number, at: Time, sessions: Array<SessionView>,
/**
 * What could not be read or watched, as sentences.
 */
problems: Array<string>, notifications_paused: boolean,
/**
 * How often each row, field or status was met that this version does not know.
 */
unrecognised: { [key in string]: number }, };
