// The views of what has happened: the timeline, and the audit trail.
import { ask, askWithToken } from "./api.js";
import { html } from "./dom.js";
import { fabric } from "./fabric.js";
import { deviceLink, filterField, filters, link, MAX_ROWS, section, styled, table, time } from "./parts.js";

const KINDS = { "": "All events", master: "Takeovers", link: "Links", port: "Ports", alarm: "Alarms" };

// Makes a link of each GUID in a text, and of the name and the port that may follow it.
export function withLinks(text) {
  const parts = text.split(/(0x[\da-f]{16})/);
  for (let i = 1; i < parts.length; i += 2) {
    const node = fabric.byGuid.get(parts[i]), named = ` (${node?.name})`;
    if (!node) continue;
    const rest = parts[i + 1].startsWith(named) ? parts[i + 1].slice(named.length) : parts[i + 1];
    const [words = "", port] = /^ port (\d+)/.exec(rest) ?? [];
    parts[i] = port ? link(["cable", parts[i], port], node.title + words) : deviceLink(parts[i]);
    parts[i + 1] = rest.slice(words.length);
  }
  return parts;
}

const eventRows = (rows, total = rows.length) => table(
  { "Time (UTC)": (row) => time(row.time), Kind: (row) => row.kind, Event: (row) => withLinks(row.text) },
  rows.reverse(), { total });

export async function eventTable(wanted, last) {
  const { rows, total } = await ask("events", { filters: wanted, last });
  return eventRows(rows, total);
}

// Only its name stands for all of a host's adapters, but the name gpu1 also finds the events of gpu10.
export async function hostEventTable(name, guids, switchGuids, last) {
  const { rows } = await ask("events", { filters: [`find=${name}`], last: MAX_ROWS });
  const isOwn = (row) => guids.some((guid) => row.guid === guid || row.text.includes(guid)) ||
    (row.kind === "switch" && switchGuids.includes(row.guid));
  return eventRows(rows.filter(isOwn).slice(-last));
}

export async function timelineView({ params }) {
  const kind = params.get("kind") ?? "";
  const choice = html("select", { id: "kind", "data-param": "kind", "aria-label": "Kind of event" },
    Object.entries({ [kind]: kind, ...KINDS }).map(([value, text]) => html("option", { value, selected: value === kind && "" }, text)));
  return { title: "Timeline", above: section("events", "Timeline", { tools: [choice, filterField("Filter the events")] },
    await eventTable([...kind === "" ? [] : [`kind=${kind}`], ...filters()], MAX_ROWS)) };
}

export async function auditView() {
  const { rows, total } = await askWithToken("audit", { filters: filters(), last: MAX_ROWS });
  return { title: "Audit trail", above: section("audit", "Audit trail", { tools: filterField("Filter the entries") }, table({
    "#": (row) => row.number,
    "Time (UTC)": (row) => time(row.time),
    Who: (row) => row.who,
    From: (row) => row.from,
    What: (row) => row.text,
    Outcome: (row) => styled(row.outcome === "done" ? "quiet" : "failed", row.outcome),
  }, rows.reverse(), { total })) };
}
