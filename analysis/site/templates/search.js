// The lookup. Whatever comes from the data is put on the page as text, never as markup.
"use strict";

const MOST_RESULTS = 50;
const AGREEMENT = new Map([[false, " (the next scan did not confirm it)"], [null, " (awaits the next scan)"]]);
const EVENTS = { access: "Access", readiness: "Readiness", protocol_version: "Revision", sdk_family: "SDK" };
const [search, wanted, status, results, panel] =
  ["search", "wanted", "status", "results", "server"].map((id) => document.getElementById(id));
const loading = new Map();
let index, haystack;

// Each file of data calls this.
window.rollcall = (name, value) => loading.get(name).resolve(value);

function load(name) {
  if (!loading.has(name)) {
    const file = {};
    file.content = new Promise((resolve, reject) => Object.assign(file, { resolve, reject }));
    loading.set(name, file);
    document.head.append(element("script", [], { src: `lookup/${name}.js`, onerror: file.reject }));
  }
  return loading.get(name).content;
}

function element(tag, children, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[children].flat());
  return made;
}

function label(value) {
  if (value === "left") return "No longer listed";
  return Object.hasOwn(index.labels, value) ? index.labels[value] : String(value).replaceAll("_", " ");
}

function find() {
  const text = wanted.value.trim().toLowerCase();
  const words = (URL.canParse(text) && new URL(text).hostname || text).split(/\s+/);
  const found = text ? index.servers.filter((_, place) => words.every((word) => haystack[place].includes(word))) : [];
  const isExact = ([, , name, host]) => name?.toLowerCase() === words[0] || host === words[0];
  found.sort((one, other) => isExact(other) - isExact(one));
  const count = (number) => `${number.toLocaleString("en")} server${number === 1 ? "" : "s"}`;
  const more = found.length > MOST_RESULTS ? ` These are the first ${MOST_RESULTS}.` : "";
  status.textContent = text ? `Found ${count(found.length)}.${more}` : `The dataset has ${count(index.servers.length)}.`;
  results.replaceChildren(...found.slice(0, MOST_RESULTS).map(([id, , name, host, standing]) => element("li", [
    element("a", name ?? host, { href: `#${encodeURIComponent(id)}`, onclick: () => setTimeout(show) }),
    element("span", `${host} · ${label(standing)}`),
  ])));
}

function happening([, event, before, after, confirmed, methodChanged]) {
  if (event === "tool") return `Tool ${before ?? "with a malformed name"}: ${String(after).replaceAll("_", " ")}`;
  const plain = { moved: "Moved to a new URL", returned: "Listed again", departed: "No longer listed" }[event];
  const what = plain ?? `${EVENTS[event] ?? event}: ${label(before ?? "none")} → ${label(after ?? "none")}`;
  return what + (AGREEMENT.get(confirmed) ?? "") + (methodChanged ? " (our method changed too)" : "");
}

function facts(server) {
  const isOpen = server.access === "open";
  const faults = (server.blockers ?? []).map((rule) => element("div",
    element("a", index.blockers[rule] ?? rule, { href: `rules/${encodeURIComponent(rule)}.html` })));
  return [
    ["Host", server.host],
    ["Last seen", server.last_seen + (server.has_left ? "; no longer listed" : "")],
    ["Access", isOpen ? label("open") : `${label(server.access)} (${label(server.access_reason)})`],
    [`Ready for ${index.revision}`, isOpen ? label(server.readiness) : "Unknown"],
    ["What is in the way", faults.length ? faults : null],
    ["Newest revision", server.protocol_version],
    ["SDK", server.sdk_family && label(server.sdk_family)],
    ["Platform", server.platform && label(server.platform)],
    ["Tools", server.tool_count?.toString()],
  ].filter(([, value]) => value);
}

async function show() {
  const row = index.servers.find(([id]) => `#${encodeURIComponent(id)}` === location.hash);
  if (!row) return void (panel.hidden = true);
  const server = (await load(String(row[1])))[row[0]];
  const events = server.timeline.filter(([, event]) => event !== "arrived").map((each) => [each[0], happening(each)]);
  const isCut = server.timeline.filter(([, event]) => event === "tool").length >= index.mostChanges;
  const pairs = (rows) =>
    element("dl", rows.map(([term, value]) => element("div", [element("dt", term), element("dd", value)])));
  panel.replaceChildren(
    element("h2", server.name ?? server.host),
    pairs(facts(server)),
    element("h3", "Timeline"),
    pairs([[server.first_seen, `First seen: ${label(server.first_class)}`], ...events]),
    isCut ? element("p", `Of the changes to its tools, these are the newest ${index.mostChanges}.`) : "",
    element("p", panel.dataset.scope, { className: "source" }),
  );
  panel.hidden = false;
  panel.focus();
}

function failed() {
  status.textContent = "The data of this search could not be loaded. The folder lookup must lie beside this page.";
}

search.hidden = false;
load("index").then((loaded) => {
  index = loaded;
  haystack = index.servers.map(([id, , name, host, , ...others]) => [id, name, host, ...others].join(" ").toLowerCase());
  wanted.addEventListener("input", () => {
    panel.hidden = true;
    find();
  });
  addEventListener("hashchange", () => show().catch(failed));
  find();
  return show();
}).catch(failed);
