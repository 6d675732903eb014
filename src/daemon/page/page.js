// Fills the page from the API, and keeps it fresh. Text only ever enters as text nodes.
import { FabricMap } from "./map.js";

const REFRESH_MS = 2000, PATIENCE_MS = 15000, MAX_MATCHES = 20;

const byId = (id) => document.getElementById(id);
const count = (number) => number.toLocaleString("en");
const clock = (seconds) => new Date(seconds * 1000).toISOString().replace("T", " ").slice(0, 19);

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text ?? "-", className });
}

// Leaves alone what has not changed, so that a reader's selection of text survives a refresh.
function fill(id, children) {
  const fresh = byId(id).cloneNode();
  fresh.append(...children);
  if (!fresh.isEqualNode(byId(id))) byId(id).replaceChildren(...fresh.childNodes);
}

// A cell is a value, or [value, class].
function fillTable(id, rows) {
  fill(id, rows.map((cells) => {
    const row = document.createElement("tr");
    row.append(...cells.map((cell) => element("td", ...[cell].flat())));
    return row;
  }));
}

function setVerdict(text, className) {
  Object.assign(byId("verdict"), { textContent: text, className });
}

function showStatus(status) {
  const { fabric, last_takeover: takeover } = status;
  if (status.master === null) setVerdict("No master", "failed");
  else if (status.degraded || !status.quorum) setVerdict(`${status.master} is a degraded master`, "degraded");
  else setVerdict(`${status.master} is master`, "good");
  fill("source", [`As seen by ${status.node}, release ${status.version}`]);
  fill("census", [fabric === null ? "The fabric is not yet managed" :
    `${count(fabric.switches)} switches, ${count(fabric.adapters)} adapters, ${count(fabric.links)} links`]);
  fillTable("members", status.members.map((member) => {
    const link = member.link_up === null ? null : member.link_up ? "up" : "down";
    return [member.name, [member.role, member.role], member.lid, [link, link ?? ""], member.lag, member.port_guid];
  }));
  fill("takeover", takeover === null ? [] : [
    `Last takeover: ${takeover.kind}, ` + (takeover.finished ?
      `${Math.round(takeover.takeover_ms + takeover.election_ms)} ms, ${count(takeover.smps)} SMPs` : "under way")]);
}

function showOverview({ status, findings, partitions, events }) {
  showStatus(status);
  fill("findings", findings.length === 0 ? [element("li", "Nothing.", "good")] : findings.map((finding) => {
    const item = document.createElement("li");
    item.append(element("span", finding.text), element("span", finding.advice, "quiet"));
    return item;
  }));
  fillTable("partitions", partitions.map(({ pkey, full, limited }) => [pkey, count(full), count(limited)]));
  fillTable("events", events.rows.reverse().map(({ time, kind, text }) => [[clock(time), "quiet"], kind, text]));
}

function showSelection(node) {
  byId("selection").hidden = !node;
  if (!node) return;
  const lids = node.addresses.map(([lid]) => lid).join(", ") || "none";
  fill("selected", [`${node.name} (${node.type}, ${node.guid}, LID ${lids})`]);
  fillTable("cables", node.cables.map(({ port, link, far, farPort }) =>
    [port, [link.state, link.state], link.gbps || null, far.name, farPort]));
}

const map = new FabricMap(byId("map"), showSelection, (hint) => fill("hint", [hint]));

// Nodes that have this LID or GUID come first, then those whose name or GUID contains the text.
function find(text) {
  const number = /^(\d+|0x[0-9a-f]+)$/.test(text) ? BigInt(text) : null;
  const guid = number === null ? null : "0x" + number.toString(16).padStart(16, "0");
  const isExact = (node) => node.guid === guid || node.name.toLowerCase() === text ||
    node.addresses.some(([lid, portGuid]) => (number !== null && lid === Number(number)) || portGuid === guid);
  const exact = map.nodes.filter(isExact);
  return exact.length > 0 ? exact : map.nodes.filter((node) =>
    node.name.toLowerCase().includes(text) || node.guid.includes(text));
}

function search() {
  const text = byId("search").value.trim().toLowerCase();
  const found = text === "" ? [] : find(text);
  const buttons = found.slice(0, MAX_MATCHES).map((node) =>
    Object.assign(element("button", node.name), { onclick: () => map.select(node.guid) }));
  const rest = found.length > MAX_MATCHES ? `and ${count(found.length - MAX_MATCHES)} more` :
    text !== "" && found.length === 0 ? "Nothing found." : "";
  byId("matches").replaceChildren(...buttons, element("span", rest, "quiet"));
  map.select(found[0]?.guid);
}

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

let mapVersion = null;

async function refresh() {
  try {
    const overview = await get("api/overview");
    showOverview(overview);
    if (overview.map_version !== mapVersion) {
      map.load(await get("api/map"));
      mapVersion = overview.map_version;
      fill("legend", Object.entries(map.tally).map(([state, links]) =>
        element("span", `${state === "failed" ? "╍" : "━"} ${count(links)} ${state}`, state)));
    }
    document.body.classList.remove("stale");
  } catch (error) {
    setVerdict(`This member does not answer (${error.message})`, "failed");
    document.body.classList.add("stale");
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("search").addEventListener("input", search);
refresh();
