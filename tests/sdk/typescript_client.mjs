// node typescript_client.mjs CLIENT < targets: connects a real client to each server, and prints how far it got.
// tests/support/clients/real.py has the formats.
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";

const CLIENT = process.argv[2];
const { targets, deadline, lanes } = JSON.parse(await text(process.stdin));
const MODES = { "typescript-2-auto": "auto", "modern-only": { pin: "2026-07-28" } };

async function importAll(...names) {
  return Object.assign({}, ...(await Promise.all(names.map((name) => import(name)))));
}

// Each gives a function that connects, and resolves to a function that counts the tools.
async function official() {
  const first = ["index", "streamableHttp", "sse", "stdio"].map((file) => `@modelcontextprotocol/sdk/client/${file}.js`);
  const second = ["@modelcontextprotocol/client", "@modelcontextprotocol/client/stdio"];
  const sdk = await importAll(...(CLIENT === "typescript-1" ? first : second));
  const transports = {
    streamable_http: (url) => new sdk.StreamableHTTPClientTransport(new URL(url)),
    http_sse: (url) => new sdk.SSEClientTransport(new URL(url)),
    stdio: ([command, ...args]) => new sdk.StdioClientTransport({ command, args, env: process.env, stderr: "ignore" }),
  };
  const options = CLIENT in MODES ? { versionNegotiation: { mode: MODES[CLIENT] } } : {};
  return async (transport, target, closers) => {
    const client = new sdk.Client({ name: "test", version: "1" }, options);
    const channel = transports[transport](target);
    closers.push(() => channel.close());
    await client.connect(channel);
    return async () => (await client.listTools()).tools.length;
  };
}

async function aiSdk() {
  const sdk = await importAll("@ai-sdk/mcp", "@ai-sdk/mcp/mcp-stdio");
  const transports = {
    streamable_http: (url) => ({ type: "http", url }),
    http_sse: (url) => ({ type: "sse", url }),
    stdio: ([command, ...args]) => new sdk.Experimental_StdioMCPTransport({ command, args, stderr: "ignore" }),
  };
  return async (transport, target, closers) => {
    const client = await sdk.createMCPClient({ transport: transports[transport](target) });
    closers.push(() => client.close());
    return async () => Object.keys(await client.tools()).length;
  };
}

const connect = await (CLIENT.startsWith("ai-sdk") ? aiSdk() : official());

async function attempt([transport, target]) {
  const closers = [];
  let step = "connect";
  const work = async () => {
    const countTools = await connect(transport, target, closers);
    step = "list";
    return { tools: await countTools() };
  };
  const timeUp = async () => {
    await sleep(deadline * 1000);
    return { failed: step, error: "no answer in time", hung: true };
  };
  try {
    return await Promise.race([work(), timeUp()]);
  } catch (error) {
    return { failed: step, error: String(error?.message).replace(/\s+/g, " ").slice(0, 200), hung: false };
  } finally {
    closers.forEach((close) => close().catch(() => {}));
  }
}

// The clients log to the console, and leave promises rejected.
console.log = console.debug = console.warn = console.error = () => {};
process.on("unhandledRejection", () => {});

// An attempt that hangs gives up its lane after a second, and runs on beside the others.
const attempts = [];
async function lane() {
  while (attempts.length < targets.length) {
    attempts.push(attempt(targets[attempts.length]));
    await Promise.race([attempts.at(-1), sleep(1000)]);
  }
}
await Promise.all(Array.from({ length: lanes }, lane));
process.stdout.write(JSON.stringify(await Promise.all(attempts)), () => process.exit(0));
