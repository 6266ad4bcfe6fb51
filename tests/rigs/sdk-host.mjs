// A host built on the real Agent SDK. It prints each message, and holds its input open until the
// file /tmp/host.released appears or the agent ends the session.
//
//   sdk-host.mjs AGENT_PROGRAM

import { existsSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

const { query } = await import("/tmp/target/tools/node_modules/@anthropic-ai/claude-agent-sdk/sdk.mjs");

async function* prompts() {
  yield { type: "user", session_id: "", parent_tool_use_id: null, message: { role: "user", content: "Go ahead" } };
  while (!existsSync("/tmp/host.released")) await sleep(50);
}

const options = { pathToClaudeCodeExecutable: process.argv[2], settingSources: ["user"] };
for await (const message of query({ prompt: prompts(), options })) console.log(JSON.stringify(message));
process.stdout.write("", () => process.exit(0));
