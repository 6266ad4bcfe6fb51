// Generated from the Rust types: UPDATE_TYPES=1 cargo test -p trueidle-tray

export type Agent = "claude-code";

export type AlertKind = "done" | "failed" | "unfinished" | "stalled" | "needs_input";

export type Page = { snapshot: snapshot, summary: string,
/**
 * Each session's project name and state in words, by its key.
 */
headings: { [key in SessionKey]: [string, string] }, watching: Array<string>, demo: boolean, pinned: boolean,
/**
 * Sent once each: something to tell the person, and a Reset chosen in the tray menu.
 */
message: string | null, reset_request: SessionKey | null, };

export type Question = {
/**
 * The question, or the command that waits for permission.
 */
text: string | null, since: Time, };

export type Rest = { kind: AlertKind, at: Time, text: string | null, };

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
last_rest: Rest | null, resettable: boolean, };

export type TaskId = string;

export type TaskKind = "shell" | "monitor" | "subagent" | "workflow" | "schedule" | "other";

export type TaskState = "running" | "stopping";

export type TaskView = { id: TaskId, kind: TaskKind, description: string | null, command: string | null, started_at: Time, state: TaskState, parent: TaskId | null, stoppable: boolean, ignored: boolean, orphaned: boolean, why_not_stoppable: string | null,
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
problems: Array<string>, };
