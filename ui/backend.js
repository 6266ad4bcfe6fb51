// The page's only way out.

/** @typedef {import("./types").Page} Page */
/**
 * @typedef {object} TauriCore
 * @property {(command: string, parameters?: object) => Promise<any>} invoke
 * @property {new (receive: (page: Page) => void) => object} Channel
 */

const { invoke, Channel } = /** @type {{ __TAURI__: { core: TauriCore } }} */ (/** @type {unknown} */ (window))
  .__TAURI__.core;

/** @type {(draw: (page: Page) => void) => Promise<void>} */
export const subscribe = (draw) => invoke("subscribe", { page: new Channel(draw) });

/** @type {(task: string) => Promise<void>} */
export const stop = (task) => invoke("stop", { task });

/** @type {(session: string) => Promise<string>} Resolves to the command that resumes the session. */
export const reset = (session) => invoke("reset", { session });

/** @type {(pinned: boolean) => Promise<void>} */
export const pin = (pinned) => invoke("pin", { pinned });

/** @type {() => Promise<void>} */
export const drag = () => invoke("drag");

/** @type {() => Promise<void>} */
export const close = () => invoke("close");

/** @type {() => Promise<void>} */
export const quit = () => invoke("quit");
