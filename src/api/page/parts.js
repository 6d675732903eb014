// What several views are made of: sections, tables, links, and figures as people read them.
import { addressOf, here } from "./address.js";
import { html } from "./dom.js";
import { fabric } from "./fabric.js";

export const MAX_ROWS = 200;

export const count = (number) => number.toLocaleString("en");
export const plural = (number, noun, ending = "s") => `${count(number)} ${noun}${number === 1 ? "" : ending}`;
export const clock = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ").slice(0, 19);
export const byName = new Intl.Collator("en", { numeric: true }).compare;

export const styled = (style, ...text) => html("span", { class: style }, text);
export const note = (...text) => html("p", { class: "quiet" }, text);
export const time = (seconds) => seconds ? styled("quiet whole", clock(seconds)) : null;
export const guid = (text) => text ? styled("guid", text) : null;
export const link = (words, text, params = {}) => html("a", { href: addressOf(words, params) }, text);

// A node's name, with the end of its GUID if others have that name too.
export const nameOf = (nodeGuid, name) => fabric.byGuid.get(nodeGuid)?.title ?? name ?? nodeGuid;

// 'anyGuid' is that of a node or of a port.
export const deviceLink = (anyGuid, name = null) =>
  link([fabric.byGuid.get(anyGuid)?.inTier ? "switch" : "host", anyGuid], nameOf(anyGuid, name));

export const cableLink = (cable) => link(["cable", cable.guid, cable.port],
  `${nameOf(cable.guid, cable.name)} port ${cable.port} to ` +
  `${nameOf(cable.peer_guid, cable.peer_name)} port ${cable.peer_port}`);

// So that no errors are not taken for good news while the counters are not being read.
export function unread({ polling, unread_cables: cables = 0 }) {
  const text = !polling?.poller ? "No member reads the counters now." :
    polling.silent_devices > 0 ? `No counters come from ${plural(polling.silent_devices, "device")}.` :
      cables > 0 && `The traffic of ${plural(cables, "cable")} is not known yet.`;
  return text && styled("degraded", text);
}

export function section(id, heading, { wide = true, tools = null }, ...content) {
  return html("section", { id, class: wide && "wide" },
    html("div", { class: "bar" }, html("h2", {}, heading), tools), content);
}

// The head of a view of one thing. 'facts' are by their captions, and those that are null are left out.
export function subject(kind, name, facts, ...content) {
  const known = Object.entries(facts).filter(([, value]) => value !== null && value !== undefined);
  return html("section", { id: "subject", class: "wide" },
    html("h2", {}, kind), html("h3", { id: "name" }, name),
    html("dl", {}, known.map(([caption, value]) =>
      html("div", {}, html("dt", {}, caption), html("dd", {}, value)))), content);
}

// 'columns' gives each heading the function that makes its cell from a row.
export function table(columns, rows, { total = rows.length, empty = "None." } = {}) {
  const shown = rows.slice(0, MAX_ROWS);
  const cellsOf = (row) => Object.entries(columns).map(([heading, cell]) =>
    html("td", { "data-heading": heading }, cell(row) ?? "-"));
  if (shown.length === 0) return note(empty);
  return [
    html("div", { class: "scrolls" }, html("table", {},
      html("thead", {}, html("tr", {}, Object.keys(columns).map((heading) => html("th", {}, heading)))),
      html("tbody", {}, shown.map((row) => html("tr", {}, cellsOf(row)))))),
    total > shown.length && note(`${count(shown.length)} of ${count(total)} are shown.`)];
}

// A field whose text is the address's parameter "find".
export const filterField = (label) => html("input", { id: "filter", type: "search", placeholder: "Filter",
  "aria-label": label, "data-param": "find", value: here().params.get("find") ?? "" });

const wanted = () => (here().params.get("find") ?? "").trim();

// That text as a listing's filters.
export const filters = () => wanted() === "" ? [] : [`find=${wanted()}`];

// The same for a command that takes none.
export function filtered(rows) {
  const text = wanted().toLowerCase();
  return rows.filter((row) => Object.values(row).some((value) =>
    typeof value === "string" && value.toLowerCase().includes(text)));
}
