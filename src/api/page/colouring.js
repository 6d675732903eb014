// What the map's colours mean. Each way of colouring gives the style of some links and nodes, and a
// legend. A style is the name of a colour in page.css.
import { ask, askWithToken } from "./api.js";
import { fabric } from "./fabric.js";
import { byName, count, link, styled, unread } from "./parts.js";

const TENANT_COLOURS = 12;
const LOAD_STEPS = [25, 50, 75, 101]; // The last stands for congestion.

const key = (style, text, mark = "━") => styled("whole", styled(style, mark), " ", text);

// 'styles' and 'captions' run from the mildest to the gravest. A node gets its gravest link's.
function byRank(ranks, styles, captions, paintsSwitches = false) {
  const links = styles.map(() => []), nodes = new Map();
  for (const [each, rank] of ranks) links[rank].push(each);
  links.forEach((some, rank) => {
    for (const node of some.flatMap(({ a, b }) => [a, b])) {
      if (node.home || paintsSwitches) nodes.set(node, styles[rank]);
    }
  });
  return { nodes, links: new Map(styles.map((style, rank) => [style, links[rank]])),
    legend: styles.map((style, rank) => key(style, `${count(links[rank].length)} ${captions[rank]}`)) };
}

function byState() {
  const states = ["disabled", "inactive", "degraded", "failed"];
  const ailing = fabric.links.filter(({ state }) => state !== "up");
  const paint = byRank(ailing.map((each) => [each, states.indexOf(each.state)]), states, states);
  paint.legend = [key("up", `${count(fabric.links.length - ailing.length)} up`),
    paint.legend.filter((_, rank) => paint.links.get(states[rank]).length > 0)];
  return paint;
}

// 'rankOf' gives the rank for a cable's level, which is never zero.
async function byLevel(load, rankOf, styles, captions) {
  const { levels, polling } = await ask("cable-levels", { load }), ranks = [];
  for (const [guid, pairs] of Object.entries(levels)) {
    for (let i = 0; i < pairs.length; i += 2) {
      const cable = fabric.byGuid.get(guid)?.cables.find(({ port }) => port === pairs[i]);
      if (cable) ranks.push([cable.link, rankOf(pairs[i + 1])]);
    }
  }
  const paint = byRank(ranks, styles, captions, load);
  return { ...paint, legend: [paint.legend, unread({ polling })] };
}

const byErrors = () => byLevel(false, (health) => health - 1, ["degraded", "failing", "inactive"],
  ["with errors", "failing", "drained"]);

const byLoad = () => byLevel(true, (load) => LOAD_STEPS.filter((step) => load >= step).length,
  ["load-0", "load-1", "load-2", "load-3", "congested"], ["under 25%", "from 25%", "from 50%", "from 75%", "congested"]);

async function byTenant() {
  const { tenants } = await askWithToken("map-tenants");
  const names = Object.keys(tenants).sort(byName), nodes = new Map(), notes = new Map();
  names.forEach((name, i) => {
    for (const node of tenants[name].map((guid) => fabric.byGuid.get(guid))) {
      nodes.set(node, `tenant-${i % TENANT_COLOURS}`);
      notes.set(node, `tenant ${name}`);
    }
  });
  const legend = names.slice(0, TENANT_COLOURS).map((name, i) => key(`tenant-${i}`, link(["tenant", name], name), "■"));
  if (names.length > TENANT_COLOURS) legend.push(link(["tenants"], `${count(names.length - TENANT_COLOURS)} more share these colours`));
  return { nodes, notes, links: new Map(), legend: [legend, key("up", "no tenant", "■")] };
}

const WAYS = new Map([["errors", byErrors], ["load", byLoad], ["tenant", byTenant]]);

export const colourBy = async (way) => (WAYS.get(way) ?? byState)();
