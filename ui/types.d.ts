// Generated from the Rust types: UPDATE_TYPES=1 cargo test -p trueidle-tray

export type Action = { "stop": TaskRef } | { "dont_wait": TaskRef } | { "never_wait": TaskRef } | { "wait_again": TaskRef } | { "stop_all": SessionKey } | { "interrupt": SessionKey } | { "go_to_terminal": SessionKey } | { "ask_to_reset": SessionKey } | { "install_plugin": SessionKey };

export type AfterReset = { command: string,
/**
 * The command can be typed where the agent ran.
 */
has_a_pane: boolean, };

export type AlertKind = "done" | "failed" | "unfinished" | "stalled" | "needs_input" | "runaway";

export type CodexSettings = {
/**
 * Connect to its daemon, to see approvals and output.
 */
approvals: boolean, };

export type CpuTime = { seconds: number, at: Time, };

export type Empty = { heading: string, watching: Array<string>, };

export type Hint = { text: string, offer: Offer, };

export type List = { summary: string, sessions: Array<SessionRow>, empty: Empty | null, paused: boolean, problems_heading: string, problems: Array<string>, };

export type Notifications = { done: boolean, failed: boolean, unfinished: boolean, stalled: boolean, needs_input: boolean, runaway: boolean, sound: boolean, shortest_work_seconds: number, muted_projects: Array<string>, paused: boolean, };

export type Offer = {
/**
 * For beside its subject, such as "Stop all".
 */
label: string,
/**
 * For where it must be understood alone, such as "Stop all in shop".
 */
full_label: string,
/**
 * With none, it is greyed out.
 */
action: Action | null, };

export type Page = { list: List, demo: boolean, pinned: boolean,
/**
 * The desktop lets the window choose its place and stay on top.
 */
placeable: boolean,
/**
 * Sent once each: something to tell the person, and a dialog to open.
 */
message: string | null, prompt: Prompt | null, };

export type Preferences = { settings: Settings, file: string, problems: Array<string>, plugin: boolean, plugin_is_old: boolean, };

export type Prompt = { "dialog": "reset", session: SessionKey, project: string, warning: string, } | { "dialog": "no_terminal", command: string, } | { "dialog": "settings" };

export type Readings = { output: string,
/**
 * Only output that is heard as it is printed has one.
 */
note: string | null, facts: string,
/**
 * The page hands it back when it next asks, since a rate takes two.
 */
cpu: CpuTime, };

export type Rule = { project: string,
/**
 * For a schedule, its prompt.
 */
command: string, };

export type RunawayLimits = { output_mib: number, output_mib_per_minute: number, wakes_per_minute: number, };

export type SessionKey = string;

export type SessionRow = { key: SessionKey, project: string, folder: string | null, agent: string, title: string | null,
/**
 * These two choose its colour.
 */
state: SessionState, rest: AlertKind | null, state_label: string, state_with_time: string, is_asking: boolean, question: string | null, last_words: string | null, setbacks: Array<string>, terminal: Offer, interrupt: Offer, stop_all: Offer, reset: Offer, tasks: Array<TaskRow>, };

export type SessionState = "needs_input" | "working" | "background" | "scheduled" | "idle" | "ended" | "unknown";

export type Settings = { roots: Array<string>, notifications: Notifications, runaway: RunawayLimits, ignore: Array<Rule>, codex: CodexSettings, };

export type TaskId = string;

export type TaskKind = "shell" | "monitor" | "subagent" | "workflow" | "schedule" | "other";

export type TaskRef = { session: SessionKey, task: TaskId, };

export type TaskRow = { target: TaskRef, kind: TaskKind, name: string, detail: string, timing: string, badges: Array<string>, has_warning: boolean, is_nested: boolean, is_ignored: boolean, is_runaway: boolean, button: Offer | null, is_stoppable: boolean, alarm: string | null, why_not_stoppable: string | null, hint: Hint | null,
/**
 * The rest is for when the row is open.
 */
command: string | null, description: string | null, has_output: boolean, has_readings: boolean, waiting: Offer | null, rule: Offer | null, };

export type Time = string;
