// The lookup's page. The search is kept in the history and not in the address, because a URL may hold a key.

const RESULTS_AT_A_TIME = 100;
const [search, wanted, status, results, more, panel] =
  ["search", "wanted", "status", "results", "more", "server"].map((id) => document.getElementById(id));
const loading = new Map();
let servers, found = [];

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

function item({ id, name, host, which, standing }) {
  return element("li", [
    element("a", name ?? host, { href: `#${encodeURIComponent(id)}` }),
    element("span", [host, which, label(standing)].filter(Boolean).join(" · ")),
  ]);
}

function showMore() {
  const shown = results.children.length;
  results.append(...found.slice(shown, shown + RESULTS_AT_A_TIME).map(item));
  more.hidden = results.children.length === found.length;
}

async function find() {
  const text = wanted.value.trim();
  const [its, remark] = text ? await matches(servers, text) : [[], ""];
  if (text !== wanted.value.trim()) return;
  found = its;
  const count = (number) => `${number.toLocaleString("en")} server${number === 1 ? "" : "s"}`;
  status.textContent = text ? `Found ${count(found.length)}.${remark}` : `The dataset has ${count(servers.length)}.`;
  results.replaceChildren();
  showMore();
}

async function show() {
  const row = servers.find(({ id }) => `#${encodeURIComponent(id)}` === location.hash);
  if (!row) return void (panel.hidden = true);
  const server = (await load(String(row.part)))[row.id];
  const others = servers.filter((other) => other !== row && row.name && other.name === row.name).map(item);
  panel.replaceChildren(...serverDetails(server, row.which, others), element("p", panel.dataset.scope, { className: "source" }));
  panel.hidden = false;
  panel.focus({ preventScroll: true });
  panel.scrollIntoView();
}

// Show the search and the server that belong to this place in the history.
function restore() {
  wanted.value = history.state?.wanted ?? wanted.value;
  history.replaceState({ wanted: wanted.value }, "");
  return find().then(show);
}

function failed() {
  status.textContent = "The data of this search could not be loaded. It may have been taken down until the next release.";
}

search.hidden = false;
load("index").then((loaded) => {
  index = loaded;
  servers = index.servers.map(asServer);
  wanted.addEventListener("input", () => {
    history[location.hash ? "pushState" : "replaceState"]({ wanted: wanted.value }, "", location.pathname);
    panel.hidden = true;
    find();
  });
  more.addEventListener("click", showMore);
  addEventListener("popstate", () => restore().catch(failed));
  return restore();
}).catch(failed);
