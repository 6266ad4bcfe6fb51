// Generated from the Rust types: UPDATE_TYPES=1 cargo test -p trueidle-tray

export type Action = { "stop": TaskRef } | { "dont_wait": TaskRef } | { "never_wait": TaskRef } | { "wait_again": TaskRef } | { "stop_all": SessionKey } | { "interrupt": SessionKey } | { "go_to_terminal": SessionKey } | { "ask_to_reset": SessionKey } | { "install_plugin": SessionKey } | { "mark_seen": SessionKey } | "mark_all_seen" | "ask_to_stop_everything";

export type AfterReset = { command: string,
/**
 * The command can be typed where the agent ran.
 */
has_a_pane: boolean,
/**
 * Why it cannot be, although the agent ran in a pane.
 */
refusal: string | null, };

export type Block = { "kind": "heading", spans: Array<Span>, } | { "kind": "paragraph", spans: Array<Span>, depth: number, } | { "kind": "item", spans: Array<Span>, depth: number,
/**
 * `None` for a bullet.
 */
number: number | null, } | { "kind": "code", text: string, depth: number, } | { "kind": "table", rows: Array<Array<Array<Span>>>, };

export type Budget = { tokens: number, usd: number, minutes: number, };

export type Chart = {
/**
 * From 0 to 1.
 */
heights: Array<number>, caption: string, };

export type Chip = { text: string,
/**
 * For its tooltip.
 */
in_full: string, is_warning: boolean, };

export type CodexSettings = {
/**
 * Connect to its daemon, to see approvals and output.
 */
approvals: boolean, };

export type Cost = { summary: string,
/**
 * Each with its name.
 */
counts: Array<[string, string]>, };

export type CpuTime = { seconds: number, at: Time, };

export type Empty = { heading: string, watching: Array<string>, };

export type EndedTaskRow = { target: TaskRef, name: string, fate: string, is_a_failure: boolean, may_have_output: boolean, };

export type Everything = { question: string, tasks: Array<TaskToStop>, what_stays: string, };

export type HistoryPage = { entries: Array<SessionRow>,
/**
 * Why there are none, or no more.
 */
note: string | null, problems: Array<string>, };

export type HistorySettings = {
/**
 * Zero keeps none.
 */
days: number, };

export type List = {
/**
 * The counts, for a screen reader.
 */
summary: string, sections: Array<SectionRows>,
/**
 * What the idle sessions are folded into.
 */
idle: string | null, more_ended: string | null, empty: Empty | null, paused: boolean, plan_limits: Array<PlanLimit>,
/**
 * Why an agent that is here is missing from the list.
 */
needed_plugin: string | null, plugin_offers: Array<PluginOffer>, stop_everything: Offer | null, problems_heading: string, problems: Array<string>, };

export type Live = { terminal: Offer, interrupt: Offer, stop_all: Offer, reset: Offer, tasks: Array<TaskRow>,
/**
 * While it is, what the session has done can change with no other sign.
 */
is_at_work: boolean, };

export type MachineRow = { host: string, state: string, };

export type Notifications = { done: boolean, failed: boolean, unfinished: boolean, stalled: boolean, needs_input: boolean, runaway: boolean,
/**
 * Say once that a session can do nothing until the person answers its question.
 */
blocked: boolean,
/**
 * Remind once of a session that waits for the person, whatever else goes on in it.
 */
waiting: boolean,
/**
 * A program and its arguments. It is given each alert that notifies.
 */
command: Array<string>, sound: boolean, shortest_work_seconds: number, muted_projects: Array<string>, paused: boolean, };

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

export type Page = { list: List, demo: boolean,
/**
 * The person has not dismissed the welcome yet.
 */
welcome: boolean, pinned: boolean,
/**
 * The desktop lets the window choose its place and stay on top.
 */
placeable: boolean,
/**
 * Sent once each: something to tell the person, and a dialog to open.
 */
message: string | null, prompt: Prompt | null, };

export type Past = { at: Time, resume: string | null, };

export type PlanLimit = {
/**
 * Such as "Codex plan".
 */
name: string, used_percent: number,
/**
 * Such as "42% used, resets in 2 h 14 min".
 */
in_brief: string, in_full: string, };

export type PluginOffer = { reason: string, offer: Offer, };

export type Preferences = { settings: Settings,
/**
 * `notifications.command`, as it would be typed in a terminal.
 */
alert_command: string, file: string, version: string, problems: Array<string>,
/**
 * What the budget cannot do for the agents that are here.
 */
budget_gaps: Array<string>, agents_found: Array<string>, plugin: boolean, plugin_is_old: boolean, starts_at_login: boolean, rules: Array<RuleRow>, machines: Array<MachineRow>, };

export type Prompt = { "dialog": "reset", session: SessionKey, project: string, warning: string, } | { "dialog": "no_terminal", advice: string, command: string | null, } | { "dialog": "ended", label: string, command: string, } | { "dialog": "stop_everything" } & Everything | { "dialog": "settings" };

export type Readings = { output: string,
/**
 * Only output that is heard as it is printed has one.
 */
note: string | null, facts: string,
/**
 * The page hands it back when it next asks, since a rate takes two.
 */
cpu: CpuTime, };

export type RecapLines = { summary: string, files: Array<string>, };

export type Resumed = "back" | "started";

export type Rule = {
/**
 * A session's folder, or [`Self::EVERY_PROJECT`].
 */
project: string,
/**
 * The rule also holds in the same folder of the project's git worktrees.
 */
worktrees: boolean, } & ({ "command": string } | { "pattern": string });

export type RuleRow = { rule: Rule, what: string, place: string, };

export type RunawayLimits = { output_mib: number, output_mib_per_minute: number, wakes_per_minute: number,
/**
 * Of a monitor's or a schedule's wakes.
 */
tokens: number, memory_mib: number,
/**
 * For how long an orphan or a leftover may keep a core busy.
 */
leftover_cpu_minutes: number, };

export type Section = "needs_you" | "running" | "finished" | "idle";

export type SectionRows = { section: Section, heading: string, offer: Offer | null, sessions: Array<SessionRow>, };

export type SessionKey = string;

export type SessionRow = { key: SessionKey, label: string, agent: string | null, tone: Tone,
/**
 * What follows the label on its line.
 */
summary: Array<Span>, notes: Array<string>,
/**
 * What ends its line: its need, its cost or its age.
 */
status: string,
/**
 * A second line, for a session that needs the person.
 */
need: Array<Span> | null,
/**
 * What the filter looks in.
 */
search: string, state: string,
/**
 * The rest is for when the row is open.
 */
title: string | null, facts: string,
/**
 * What its alert said, if that was not its reply.
 */
report: string | null,
/**
 * These two are Markdown.
 */
reply: string | null, prompt_reply: string | null, ended_tasks: Array<EndedTaskRow>, cost: Cost | null, seen: Offer | null,
/**
 * Exactly one of these two is there.
 */
live: Live | null, past: Past | null, };

export type Settings = { roots: Array<string>, notifications: Notifications, runaway: RunawayLimits, budget: Budget, ignore: Array<Rule>, codex: CodexSettings, history: HistorySettings,
/**
 * The other machines, as `ssh` takes them.
 */
machines: Array<string>,
/**
 * Hold off idle sleep while a session is at work.
 */
keep_awake: boolean, };

export type Span = { text: string, is_code: boolean, };

export type StopReport = { stopped: number,
/**
 * A sentence for each task that still runs.
 */
failures: Array<string>, };

export type SubagentLines = { prompt: string | null, latest_text: Array<Span>, };

export type TaskId = string;

export type TaskKind = "shell" | "monitor" | "subagent" | "workflow" | "schedule" | "other";

export type TaskRef = { session: SessionKey, task: TaskId, };

export type TaskRow = { target: TaskRef, kind: TaskKind, name: string, detail: Array<Span>,
/**
 * The most important first, since those that do not fit are left out.
 */
chips: Array<Chip>, timing: string,
/**
 * What the filter looks in.
 */
search: string, is_nested: boolean, is_ignored: boolean, is_runaway: boolean, stop: Offer | null, why_not_stoppable: string | null,
/**
 * "Don't wait", or its undoing.
 */
waiting: Offer | null,
/**
 * `waiting` is shown even without the pointer or the focus.
 */
suggests_waiting: boolean,
/**
 * A second line, for a runaway or a Stop that failed.
 */
alarm: string | null,
/**
 * The rest is for when the row is open.
 */
command: string | null, description: string | null,
/**
 * A schedule's.
 */
prompt: string | null, last_firing: string | null, last_firings_reply: Array<Span>, cost: Cost | null, has_output: boolean, has_readings: boolean, rule: Offer | null, };

export type TaskToStop = { target: TaskRef, session: string,
/**
 * With its ports.
 */
name: string,
/**
 * Why it is expected to go on running.
 */
obstacle: string | null, };

export type Time = string;

export type Tone = "runaway" | "needs_you" | "working" | "background" | "good" | "bad" | "plain";

export type UsageBar = { name: string, detail: string | null, tokens: string, money: string,
/**
 * The two lengths, as shares of the longest bar of the chart.
 */
typed: number, background: number, };

export type UsagePage = {
/**
 * `None` if nothing is known to have been used.
 */
total: string | null, typed: string, background: string, limits: Array<string>,
/**
 * Newest first.
 */
days: Array<UsageBar>, projects: Array<UsageBar>, tasks: Array<UsageBar>, problems: Array<string>, };

export type WhyLines = { sentences: Array<string>,
/**
 * What "Copy" puts on the clipboard.
 */
report: string, };
