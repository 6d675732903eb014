// Says how far the page can be believed: whether its member still answers, keeps up with the log, and
// speaks for the cluster or only for itself. The window gets the event "verdict" when that changes.
import { ask, NeedsToken, repeat } from "./api.js";
import { byId, fill, html } from "./dom.js";
import { markMembers } from "./map.js";
import { clock, guid, link, note, plural } from "./parts.js";

const PULSE_MS = 800, SILENCE_MS = 2300, WATCH_MS = 200;

let status = null, isSilent = false, needsToken = false;
let heardAt = Date.now(), heardMs = performance.now();
let arrears = []; // The indices that others have applied and this member has not, each with when that was seen.

const hostOf = (address) => address?.replace(/:\d+$/, "");
const isLoopback = (host) => /^(127\.|\[::1\]$|localhost$)/.test(host);
const utc = (seconds) => `${clock(seconds)} UTC`;
const frozenAt = (node) => `This is ${node}'s own view, and the fabric may have changed.`;

// Where this browser can open a member's page, as far as can be told, or null.
export function pageOf(member, scheme) {
  const setting = scheme === "https:" ? member.api : member.http;
  const [, bound = "127.0.0.1", port] = /^(?:([\d.]+|\[[\da-f:.]+\]):)?(\d+)$/i.exec(setting ?? "") ?? [];
  const own = hostOf(member.address) ?? location.hostname;
  const host = bound === "0.0.0.0" || bound === "[::]" ? own : bound;
  return port && (!isLoopback(host) || isLoopback(own)) ? `${scheme}//${host}:${port}/${location.hash}` : null;
}

export const ownMember = () => status?.members.find(({ name }) => name === status.node);

// Changes with whatever the views show, but for the counters. A member that acts alone logs nothing.
export const stateMark = () => status === null || !status.quorum || status.degraded ? heardMs :
  JSON.stringify([ownMember()?.applied_index, status.members.map(({ role, link_up: up }) => [role, up]), status.alarms.length]);

const others = () => status.members.filter(({ name }) => name !== status.node);

function otherPages() {
  const pages = others().map((member) => {
    const href = pageOf(member, location.protocol) ?? pageOf(member, "https:") ?? pageOf(member, "http:");
    return href ? html("a", { href }, member.name) :
      `${member.name} (${hostOf(member.address)}, ${member.http ? "whose page is on its loopback" : "with qsmctl"})`;
  });
  return pages.length > 0 && [" Ask another member: ", pages.flatMap((page, i) => i > 0 ? [", ", page] : [page]), "."];
}

function withoutQuorum() {
  const { node, master, master_on_fabric: seen } = status;
  const lost = others().filter(({ role }) => role === "unreachable").map(({ name }) => name);
  const since = status.no_quorum_since ? ` since ${utc(status.no_quorum_since)}` : "";
  const lack = `${node} has had no quorum${since}${lost.length > 0 ? `, and cannot reach ${lost.join(" or ")}` : ""}.`;
  const frozen = frozenAt(node);
  if (status.degraded) {
    return { verdict: `No quorum: ${master} is degraded master`, style: "degraded", isOld: master !== node,
      notice: `${lack} ${master} manages the fabric provisionally. ${master === node ? `This is ${node}'s own view.` : frozen}` };
  }
  return seen ?
    { verdict: `${node} is cut off`, style: "failed", isOld: true,
      notice: `${lack} On the fabric, ${seen} answers as master. ${frozen}` } :
    { verdict: "No quorum", style: "failed", isOld: true, notice: `${lack} ${frozen}` };
}

// A member whose disk is full or stalls still hears the leader, and so has a quorum.
function noteArrears() {
  const { applied_index: applied = 0, lag = 0 } = ownMember() ?? {};
  arrears = lag > 0 ? arrears.filter(({ index }) => index > applied) : [];
  if (lag > 0 && arrears.at(-1)?.index !== applied + lag) arrears.push({ index: applied + lag, seenMs: heardMs });
}

function behind() {
  const { node } = status, { lag } = ownMember();
  return { verdict: `${node} is behind`, style: "failed", isOld: true,
    notice: `${node} has yet to apply ${plural(lag, "change")} that other members have. ${frozenAt(node)}` };
}

function judge() {
  if (needsToken) return { verdict: "Not signed in", style: "quiet" };
  if (isSilent) {
    return { verdict: "Out of date", style: "failed", isOld: true,
      notice: `${status?.node ?? "The member"} has not answered since ${utc(heardAt / 1000)}. ` +
        "Nothing on this page is newer than that." };
  }
  if (status === null) return { verdict: "Loading", style: "quiet" };
  if (!status.quorum) return withoutQuorum();
  if (arrears.length > 0 && heardMs - arrears[0].seenMs > SILENCE_MS) return behind();
  if (status.shadow) {
    return { verdict: `Shadow mode: ${status.shadow.time ? `as read at ${utc(status.shadow.time)}` : "reading"}`,
      style: "degraded" };
  }
  if (status.master === null) return { verdict: "No master", style: "failed" };
  return status.degraded ? { verdict: `${status.master} is degraded master`, style: "degraded" } :
    { verdict: `${status.master} is master`, style: "good" };
}

// A member that has died is still reported for a moment, and only a quorum vouches for a master.
function roleOf({ name, role, link_up: linkUp }) {
  if (isSilent) return name === status.node ? ["does not answer", "failed"] : [`was ${role}`, "quiet"];
  if (role === "unreachable") return [name === status.master_on_fabric ? "unreachable, master" : role, "failed"];
  if (linkUp === false) return [`${role}, no link`, "failed"];
  if (role === "master") return status.quorum ? [role, "good"] : ["was master", "quiet"];
  return [role, role === "degraded master" ? "degraded" : "quiet"];
}

function memberCard(member) {
  const [role, style] = roleOf(member), { name, lid, lag, port_guid: portGuid } = member;
  return html("div", { class: style },
    html("h3", {}, portGuid ? link(["host", portGuid], name) : name), html("p", {}, role),
    html("p", { class: "quiet small" }, `LID ${lid ?? "-"}, lag ${lag ?? "-"}`, html("br", {}), guid(portGuid)));
}

export function memberCards() {
  const takeover = status?.last_takeover;
  return [html("div", { class: "cards" }, status?.members.map(memberCard)),
    takeover && note(link(["timeline"], "Last takeover", { kind: "master" }), `: ${takeover.kind} by ${takeover.master}, `,
      takeover.finished ? `${takeover.total_ms} ms, ${plural(takeover.smps, "SMP")}` : "under way")];
}

function show() {
  const { verdict, style, notice, isOld } = /** @type {any} */ (judge()), size = status?.fabric;
  if (verdict !== byId("verdict").textContent) dispatchEvent(new Event("verdict"));
  fill("verdict", verdict);
  byId("verdict").className = style;
  fill("notice", notice && html("p", {}, notice, status && otherPages()));
  document.body.classList.toggle("old", isOld === true);
  document.body.classList.toggle("silent", isSilent);
  if (status === null) {
    ["source", "census"].forEach((id) => fill(id));
    return;
  }
  fill("source", `As seen by ${status.node}, release ${status.version}`);
  fill("census", size === null ? "The fabric is not yet managed" :
    `${plural(size.switches, "switch", "es")}, ${plural(size.adapters, "adapter")}, ${plural(size.links, "link")}`);
  if (byId("roles")) fill("roles", memberCards());
  markMembers(status.members.map((member) =>
    ({ name: member.name, guid: member.port_guid, style: roleOf(member)[1].replace("quiet", "switch") })));
}

export const takePulse = repeat(async () => {
  try {
    status = await ask("status");
    [heardAt, heardMs, isSilent, needsToken] = [Date.now(), performance.now(), false, false];
    noteArrears();
  } catch (error) {
    needsToken = error instanceof NeedsToken;
    isSilent = !needsToken;
    if (needsToken) status = null; // Nothing would keep it fresh.
  }
  show();
}, PULSE_MS);

// A member that is paused refuses no request: it only leaves them waiting.
setInterval(() => {
  if (!isSilent && !needsToken && performance.now() - heardMs > SILENCE_MS) {
    isSilent = true;
    show();
  }
}, WATCH_MS);
