// The views of the cables that stand out, and of one cable with its errors and its traffic.
import { ask, Refusal } from "./api.js";
import { speed } from "./devices.js";
import { html } from "./dom.js";
import { fabric } from "./fabric.js";
import { cableLink, clock, count, deviceLink, nameOf, note, section, styled, subject, table, unread } from "./parts.js";
import { plot } from "./plot.js";

const TOP = 10, HOUR_S = 3600;
const SPANS = { "": "All readings", 1: "Last hour", 6: "Last 6 hours", 24: "Last day" };
const HEALTH_STYLES = { sound: "quiet", errors: "degraded", failing: "failed", drained: "inactive" };

const percent = (load) => load === null ? null : `${Math.round(load)}%`;
const health = (cable) => styled(HEALTH_STYLES[cable.health], cable.health);
const LOAD = { "Load out": (cable) => percent(cable.load_out), "Load in": (cable) => percent(cable.load_in) };
const ticks = (rate) => rate === null ? null : count(Math.round(rate));
const WAIT = { "Wait/s out": (cable) => ticks(cable.wait_out), "Wait/s in": (cable) => ticks(cable.wait_in) };

export const suspectTable = (cables) => table({
  Cable: cableLink,
  Health: health,
  "Errors in 10 min": (cable) => count(cable.errors_10min),
  "In a day": (cable) => count(cable.errors_day),
  "Drops in a day": (cable) => count(cable.drops_day),
  Problem: (cable) => cable.problem,
}, cables);

export async function cablesView() {
  const top = await ask("top", { limit: TOP }), { worst, busiest, congested } = top;
  const ailing = fabric.links.filter(({ state }) => state !== "up").map(({ a, aPort, b, bPort, state }) =>
    ({ guid: a.guid, port: aPort, peer_guid: b.guid, peer_port: bPort, state }));
  return { title: "Cables", above: [
    section("worst", "Worst", { tools: unread(top) }, suspectTable(worst)),
    section("busiest", "Busiest", {}, table({ Cable: cableLink, ...LOAD }, busiest)),
    section("congested", "Most congested", {}, table({ Cable: cableLink, ...LOAD, ...WAIT }, congested)),
    section("ailing", `Not up: ${count(ailing.length)}`, {},
      table({ Cable: cableLink, State: (cable) => styled(cable.state, cable.state) }, ailing)),
  ] };
}

// An end that has left the fabric, or has yet to be read, has no counters.
async function readEnd(guid, name, port) {
  const end = { title: `${nameOf(guid, name)} port ${port}`, counters: {}, history: [] };
  try {
    return { ...end, ...await ask("counters", { device: guid, port }) };
  } catch (error) {
    if (error instanceof Refusal) return { ...end, refusal: error.message };
    throw error;
  }
}

function plots(ends, hours) {
  const steps = ends.flatMap((end) => end.history), to = Math.max(...steps.map((step) => step.to));
  const first = hours > 0 ? to - hours * HOUR_S : Math.min(to - 1, ...steps.map((step) => step.from));
  const span = { from: first, to };
  const series = (name, style, end, field, scale) => ({ name, style, steps: end.history
    .filter((step) => step.to >= span.from)
    .map((step) => ({ from: step.from, to: step.to, value: step[field] / Math.max(step.to - step.from, 1) * scale })) });
  const atBoth = (verb, field, scale) =>
    ends.map((end, i) => series(`${verb} ${end.title}`, ["chosen", "degraded"][i], end, field, scale));
  const [near, far] = ends, read = near.history.length > 0 ? near : far, other = read === near ? far : near;
  return [
    plot("Errors a minute", atBoth("at", "errors", 60), span),
    plot("Traffic in Gb/s", [series(`from ${read.title}`, "chosen", read, "sent_bytes", 8e-9),
      series(`from ${other.title}`, "degraded", read, "received_bytes", 8e-9)], span),
    plot("Ticks of waiting a second", atBoth("at", "wait", 1), span),
  ];
}

function counterTable(ends) {
  const names = [...new Set(ends.flatMap((end) => Object.keys(end.counters ?? {})))];
  const columns = ends.map((end) => [end.title, (name) => end.counters?.[name]?.toLocaleString("en")]);
  return [table({ Counter: (name) => name, ...Object.fromEntries(columns) }, names, { empty: "None has been read." }),
    ends.map((end) => (end.counted_at || end.refusal) && note(`${end.title}: ${end.refusal ?? `read at ${clock(end.counted_at)} UTC`}.`))];
}

export async function cableView({ words: [name = "", number], params }) {
  const device = await ask("device", { name });
  const fitting = device.cables.filter(({ port }) => number === undefined || port === Number(number));
  const cable = fitting.length === 1 ? fitting[0] : fitting.find(({ guid, name: described }) => [guid, described].includes(name));
  if (!cable || (number === undefined && fitting.length > 1)) {
    throw new Refusal(`${device.name} has ${fitting.length > 1 ? "several cables: give the GUID and the port of one" : "no cable there"}`);
  }
  const ends = [await readEnd(cable.guid, cable.name, cable.port), await readEnd(cable.peer_guid, cable.peer_name, cable.peer_port)];
  const verdict = ends[0].cable ?? ends[1].cable, hours = params.get("hours") ?? "";
  const choice = html("select", { id: "hours", "data-param": "hours", "aria-label": "Time shown" },
    Object.entries(SPANS).map(([value, text]) => html("option", { value, selected: value === hours && "" }, text)));
  const title = `${ends[0].title} to ${ends[1].title}`;
  return {
    title,
    map: { guids: [cable.guid], port: cable.port },
    above: [subject("Cable", title, {
      From: deviceLink(cable.guid, cable.name),
      To: deviceLink(cable.peer_guid, cable.peer_name),
      State: styled(cable.state, cable.state),
      Link: speed(cable),
      ...verdict && { Health: health(verdict), "Errors in a day": count(verdict.errors_day), "Drops in a day": count(verdict.drops_day),
        "Errors since": verdict.errors_since ? `${clock(verdict.errors_since)} UTC` : null },
    }, verdict?.problem && html("p", { class: "degraded" }, verdict.problem)),
    section("plots", "History", { tools: [choice, ends[0].polling && unread(ends[0])] }, plots(ends, Number(hours)))],
    below: section("counters", "Counters", {}, counterTable(ends)),
  };
}
