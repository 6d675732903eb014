// Fills the page from the API, and keeps it fresh. Text only ever enters as text nodes.
import { FabricMap } from "./map.js";

const REFRESH_MS = 2000, PATIENCE_MS = 15000, MAX_MATCHES = 20, ZOOM_STEP = 2.5;
const GRAVE = /^(no_quorum|no_master|member_unreachable|link_failed|alarm)$/;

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

function memberCard({ name, role, lid, lag, link_up: linkUp, port_guid: guid }) {
  const card = element("div", "", linkUp === false ? "down" : role);
  card.append(element("h3", name), element("p", linkUp === false ? `${role}, no link` : role),
    element("p", `LID ${lid ?? "-"}, lag ${lag ?? "-"}`, "quiet"), element("p", guid, "quiet"));
  return card;
}

// Events name nodes by GUID. Those that the map knows are easier to read by name.
const withNames = ({ guid, name, text }) => text.replace(/0x[0-9a-f]{16}(?! \()/g, (found) =>
  found === guid ? name : map.byGuid.get(found)?.name ?? found);

function showStatus(status) {
  const { fabric, last_takeover: takeover } = status;
  if (status.shadow) setVerdict(`Shadow mode: ${status.shadow.time ?
    `as read at ${new Date(status.shadow.time * 1000).toLocaleTimeString()}` : "reading"}`, "degraded");
  else if (status.master === null) setVerdict("No master", "failed");
  else if (status.degraded || !status.quorum) setVerdict(`${status.master} is a degraded master`, "degraded");
  else setVerdict(`${status.master} is master`, "good");
  fill("source", [`As seen by ${status.node}, release ${status.version}`]);
  fill("census", [fabric === null ? "The fabric is not yet managed" :
    `${count(fabric.switches)} switches, ${count(fabric.adapters)} adapters, ${count(fabric.links)} links`]);
  fill("members", status.members.map(memberCard));
  map.markMembers(status.members);
  fill("takeover", takeover === null ? [] : [
    `Last takeover: ${takeover.kind}, ` + (takeover.finished ?
      `${Math.round(takeover.takeover_ms + takeover.election_ms)} ms, ${count(takeover.smps)} SMPs` : "under way")]);
}

function showOverview({ status, findings, partitions, events }) {
  showStatus(status);
  fill("findings", findings.length === 0 ? [element("li", "Nothing.", "good")] : findings.map((finding) => {
    const item = element("li", "", GRAVE.test(finding.kind) ? "failed" : "degraded");
    item.append(element("span", finding.text), element("span", finding.advice, "quiet"));
    return item;
  }));
  fillTable("partitions", partitions.map(({ name, pkey, full, limited }) => [name || null, pkey, count(full), count(limited)]));
  fillTable("events", events.rows.reverse().map((event) =>
    [[clock(event.time), "quiet"], event.kind, withNames(event)]));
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
    Object.assign(element("button", node.name), { onclick: () => map.reveal(node.guid) }));
  const rest = found.length > MAX_MATCHES ? `and ${count(found.length - MAX_MATCHES)} more` :
    text !== "" && found.length === 0 ? "Nothing found." : "";
  byId("matches").replaceChildren(...buttons, element("span", rest, "quiet"));
  map.reveal(found[0]?.guid);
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
    if (overview.map_version !== mapVersion) {
      map.load(await get("api/map"));
      mapVersion = overview.map_version;
      fill("legend", Object.entries(map.tally).filter(([, links]) => links > 0).map(([state, links]) =>
        element("span", `${state === "failed" ? "╍" : "━"} ${count(links)} ${state}`, state)));
    }
    showOverview(overview);
    document.body.classList.remove("stale");
  } catch (error) {
    setVerdict(`This member does not answer (${error.message})`, "failed");
    document.body.classList.add("stale");
  }
  setTimeout(refresh, REFRESH_MS);
}

byId("search").addEventListener("input", search);
byId("zoom-in").onclick = () => map.zoomBy(ZOOM_STEP);
byId("zoom-out").onclick = () => map.zoomBy(1 / ZOOM_STEP);
byId("zoom-all").onclick = () => map.zoomBy(0);
refresh();
