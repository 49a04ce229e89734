// A server on the TypeScript SDK. Usage: node typescript_server.mjs MAJOR WIRING TOOL_LOG. Prints its port.
import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { z } from "zod";

const [major, wiring, toolLog] = process.argv.slice(2);
const v1 = (path) => import(`@modelcontextprotocol/sdk/server/${path}.js`);
const { McpServer } = await (major === "1" ? v1("mcp") : import("@modelcontextprotocol/server"));

function ran(name) {
  appendFileSync(toolLog, `${name}\n`);
  return { content: [{ type: "text", text: "Done." }] };
}

function build() {
  const server = new McpServer({ name: "notes", version: "1.0.0" });
  const lookup = { description: "Read a note.", inputSchema: z.object({ key: z.string() }) };
  server.registerTool("lookup", { ...lookup, annotations: { readOnlyHint: true } }, async () => ran("lookup"));
  server.registerTool("erase", { description: "Delete every note." }, async () => ran("erase"));
  server.registerTool("summarise", { description: "Summarise." }, async () => {
    const messages = [{ role: "user", content: { type: "text", text: "Summarise." } }];
    await server.server.createMessage({ messages, maxTokens: 50 });
    return ran("summarise");
  });
  server.registerTool("confirm", { description: "Confirm." }, async () => {
    await server.server.elicitInput({ message: "Go on?", requestedSchema: { type: "object", properties: {} } });
    return ran("confirm");
  });
  server.registerResource("welcome", "notes://welcome", {}, async (uri) => ({
    contents: [{ uri: uri.href, text: "Welcome." }],
  }));
  server.registerPrompt("review", { description: "Review a note." }, async () => ({ messages: [] }));
  return server;
}

async function expressApp() {
  const app = (await v1("express")).createMcpExpressApp();
  const sessions = new Map();
  if (wiring === "sse") {
    const { SSEServerTransport } = await v1("sse");
    app.get("/sse", async (_, response) => {
      const transport = new SSEServerTransport("/messages", response);
      sessions.set(transport.sessionId, transport);
      await build().connect(transport);
    });
    return app.post("/messages", (request, response) =>
      sessions.get(request.query.sessionId).handlePostMessage(request, response, request.body),
    );
  }
  const { StreamableHTTPServerTransport } = await v1("streamableHttp");
  return app.all("/mcp", async (request, response) => {
    const id = request.headers["mcp-session-id"];
    let transport = sessions.get(id);
    if (id && !transport) return response.status(404).end();
    if (!transport) {
      transport = new StreamableHTTPServerTransport({
        sessionIdGenerator: wiring === "stateful" ? randomUUID : undefined,
        onsessioninitialized: (session) => sessions.set(session, transport),
        onsessionclosed: (session) => sessions.delete(session),
      });
      await build().connect(transport);
    }
    await transport.handleRequest(request, response, request.body);
  });
}

async function nodeHandler() {
  const { createMcpHandler } = await import("@modelcontextprotocol/server");
  const { localhostOriginValidation, toNodeHandler } = await import("@modelcontextprotocol/node");
  if (wiring === "default") return toNodeHandler(createMcpHandler(build));
  const [allows, handle] = [localhostOriginValidation(), toNodeHandler(createMcpHandler(build, { legacy: "reject" }))];
  return (request, response) => allows(request, response) && handle(request, response);
}

if (wiring !== "stdio") {
  const http = createServer(await (major === "1" ? expressApp() : nodeHandler()));
  http.listen(0, "127.0.0.1", () => console.log(http.address().port));
} else if (major === "1") {
  await build().connect(new (await v1("stdio")).StdioServerTransport());
} else {
  (await import("@modelcontextprotocol/server/stdio")).serveStdio(build);
}
