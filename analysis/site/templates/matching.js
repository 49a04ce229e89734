// Which servers a text means. The readings are those of scanner/optout/selector.py, narrowest first.
"use strict";

function asServer([id, part, name, host, standing, which, ids, hosts, names]) {
  const known = { ids: [id, ...ids], hosts: [host, ...hosts] };
  known.names = [name, ...names].filter(Boolean).map((each) => each.toLowerCase());
  return { id, part, name, host, standing, which, ...known, words: Object.values(known).flat().join(" ") };
}

// A URL in the normal form of checks/parse/url.py. The browser's own escapes other characters, and resolves dots.
function asUrl(text) {
  const whole = text.includes("://") ? text : `http://${/^[\da-f:]*::[\da-f:]*$/i.test(text) ? `[${text}]` : text}`;
  if (!/^https?:/i.test(whole) || !URL.canParse(whole)) return null;
  const { hostname, port } = new URL(whole);
  const host = hostname.replace(/\.$/, "");
  const [, path, query = ""] = whole.match(/:\/\/[^/?#]*([^?#]*)(\?[^#]+)?/)
    .map((part) => part?.replace(/[^\w.~%/:?@!$&'()*+,;=[\]|^-]/gu, encodeURIComponent));
  return { host: host.replace(/^\[|\]$/g, ""), place: host + (port && `:${port}`) + path.replace(/\/+$/, ""), query };
}

// The ids of a URL's spellings. An export has ids, but no URLs.
function idsOf(place, query) {
  const spellings = ["http", "https"].flatMap((scheme) => ["", "/"].map((end) => `${scheme}://${place}${end}${query}`));
  return Promise.all(spellings.map(async (spelling) => {
    const digest = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(spelling));
    return Array.from(new Uint8Array(digest, 0, 8), (byte) => byte.toString(16).padStart(2, "0")).join("");
  }));
}

// The servers that a text means, and a remark if they are only near it.
async function matches(servers, typed) {
  const text = typed.replace(/\/\*$/, ""), name = text.replace(/\/+$/, "").toLowerCase(), url = asUrl(text);
  const onHost = (server) => server.hosts.includes(url?.host);
  const readings = [(server) => server.ids.includes(name), (server) => server.names.includes(name)];
  const isHost = url && !url.place.includes("/") && !url.query && (text !== typed || !text.includes("://"));
  if (isHost) {
    readings.push(onHost, (server) => server.hosts.some((host) => host.endsWith(`.${url.host}`)));
    readings.push((server) => server.names.some((each) => each.startsWith(`${name}/`)));
  } else if (url && crypto.subtle) {
    for (const [place, query] of [[url.place, url.query], [url.place, ""], [url.place.toLowerCase(), ""]]) {
      const ids = await idsOf(place, query);
      readings.push((server) => server.ids.some((id) => ids.includes(id)));
    }
  }
  const exact = servers.filter(readings.find((reading) => servers.some(reading)) ?? (() => false));
  if (exact.length && !isHost) return [exact, ""];

  const words = name.split(/\s+/);
  const found = new Set([...exact, ...servers.filter((server) => words.every((word) => server.words.includes(word)))]);
  if (found.size || !servers.some(onHost)) return [[...found], ""];
  const why = crypto.subtle ? "None has exactly that URL" : "A path can be matched only on a page that is served by https";
  return [servers.filter(onHost), ` ${why}, so these are all on its host.`];
}
