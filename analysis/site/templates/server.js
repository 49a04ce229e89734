// What is shown of one server. Whatever comes from the data is put on the page as text, never as markup.

const AGREEMENT = new Map([[false, " (the next scan did not confirm it)"], [null, " (awaits the next scan)"]]);
const EVENTS = { access: "Access", readiness: "Readiness", protocol_version: "Revision", sdk_family: "SDK" };
const PLAIN_EVENTS = {
  moved: "Moved to a new URL", returned: "Listed again", departed: "No longer listed",
  instructions: "Its instructions changed", prompts: "Its prompts changed",
};
const OUTCOMES = { cannot_connect: "Cannot connect", loses_tools: "Loses tools", unknown: "Cannot be told", works: "Works" };
let index;

function element(tag, children, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

// Our own sentences, which have code in backticks.
function prose(text) {
  return text.split("`").map((part, place) => (place % 2 ? element("code", part) : part));
}

function label(value) {
  if (value === "left") return "No longer listed";
  return Object.hasOwn(index.labels, value) ? index.labels[value] : String(value).replaceAll("_", " ");
}

function pairs(rows) {
  return element("dl", rows.map(([term, value]) => element("div", [element("dt", term), element("dd", value)])));
}

function titled(title, rows) {
  return rows.length ? [element("h3", title), pairs(rows)] : [];
}

function verdict(server) {
  const isOpen = server.access === "open";
  const words = { ready: "Ready for", not_ready: "Not ready for", ahead: "Ahead of" }[server.readiness] ?? "Undecided for";
  const reason = index.reasons[server.access_reason];
  const why = isOpen ? "" : `${reason ? ` It ${reason}.` : ""} We cannot tell whether it is ready for ${index.revision}.`;
  return element("div", [
    element("p", [element("strong", isOpen ? `${words} ${index.revision}.` : `${label(server.access)}.`), why]),
    element("p", [element("b", "Next step: "), ...prose(server.next)]),
  ], { className: `verdict ${isOpen ? server.readiness : server.access}` });
}

function fault(rule) {
  const [meaning, fix] = index.rules[rule] ?? [];
  const link = element("a", element("code", rule), { href: `rules/${encodeURIComponent(rule)}.html` });
  if (!meaning) return [rule, ""];
  return [prose(index.blockers[rule] ?? meaning), [...prose(fix), element("small", link)]];
}

// One row for the clients that fare alike, the worst first.
function clients(server) {
  const groups = new Map();
  for (const [client, outcome, cause, lost] of server.clients) {
    const [title, version, kind] = index.clients[client] ?? [client], key = [outcome, cause, lost].join();
    if (!groups.has(key)) groups.set(key, { outcome, cause, lost, titles: [] });
    groups.get(key).titles.push(element("li", [title, element("small", kind === "sdk" ? ` ${version}` : "")]));
  }
  const rank = ({ outcome }) => Object.keys(OUTCOMES).indexOf(outcome);
  const rows = [...groups.values()].sort((one, other) => rank(one) - rank(other)).map(({ outcome, cause, lost, titles }) => [
    outcome === "loses_tools" && lost ? `Loses ${lost} tool${lost === "1" ? "" : "s"}` : OUTCOMES[outcome] ?? outcome,
    [...prose((index.causes[cause] ?? []).join(" ")), element("ul", titles)],
  ]);
  const why = server.access === "open" ? "This scan has no results for clients." : "We judge clients only on an open server.";
  return rows.length ? rows : [[OUTCOMES.unknown, why]];
}

function facts(server) {
  return [
    ["Last seen", server.last_seen + (server.has_left ? "; no longer listed" : "")],
    ["Newest revision", server.protocol_version],
    ["Transport", server.transport && label(server.transport)],
    ["Built on", [server.framework, server.sdk_family].filter(Boolean).map(label).join(", ")],
    ["Platform", server.platform && label(server.platform)],
    ["Tools", server.tool_count?.toString() ?? (server.access === "open" && "Not read, so a change would not show")],
    ["Endpoint id", server.endpoint_id],
  ].filter(([, value]) => value);
}

function eventText([, event, before, after, confirmed, methodChanged]) {
  const what = event === "tool"
    ? `Tool ${before ?? "with a malformed name"}: ${String(after).replaceAll("_", " ")}`
    : PLAIN_EVENTS[event] ?? `${EVENTS[event] ?? label(event)}: ${label(before ?? "none")} → ${label(after ?? "none")}`;
  return what + (AGREEMENT.get(confirmed) ?? "") + (methodChanged ? " (our method changed too)" : "");
}

// `others` are the list items of the other URLs of its entry.
function serverDetails(server, which, others) {
  const blockers = server.access === "open" ? server.blockers ?? [] : [];
  const events = server.timeline.filter(([, event]) => event !== "arrived").map((each) => [each[0], eventText(each)]);
  const isCut = server.timeline.filter(([, event]) => event === "tool").length >= index.mostChanges;
  return [
    element("h2", server.name ?? server.host),
    element("p", [server.host, which].filter(Boolean).join(" · "), { className: "which" }),
    verdict(server),
    ...titled("What is in the way", blockers.map(fault)),
    ...titled("Requirements that it fails", server.failed.filter((rule) => !blockers.includes(rule)).map(fault)),
    ...titled("Clients", clients(server)),
    ...titled("What we saw", facts(server)),
    ...titled("Timeline", [[server.first_seen, `First seen: ${label(server.first_class)}`], ...events]),
    isCut ? element("p", `Of the changes to its tools, these are the newest ${index.mostChanges}.`) : "",
    ...(others.length ? [element("h3", "Other URLs of this entry"), element("ul", others, { className: "results" })] : []),
  ];
}
