// The nodes and links that the map shows, and where each lies: switches in tiers by their distance
// from the hosts, with an x from 0 to 1, and each host at its switch.
import { giveLabels } from "./labels.js";

export const fabric = {
  nodes: [],
  links: [],
  tiers: [], // From the bottom up, each from left to right.
  byGuid: new Map(), // Also by the GUIDs of ports.
};

const byName = new Intl.Collator("en", { numeric: true }).compare;
const mean = (numbers) => numbers.reduce((a, b) => a + b, 0) / numbers.length;

function connect(data) {
  const nodes = data.nodes.map(([guid, name, type, ...portGuids]) =>
    ({ guid, name, type, portGuids, cables: [], hosts: [] }));
  const links = [];
  for (let i = 0; i < data.links.length; i += 5) {
    const [a, aPort, b, bPort, state] = data.links.slice(i, i + 5);
    const link = { a: nodes[a], aPort, b: nodes[b], bPort, state: data.states[state] };
    link.a.cables.push({ port: aPort, link, far: link.b });
    link.b.cables.push({ port: bPort, link, far: link.a });
    links.push(link);
  }
  for (const node of nodes) {
    node.cables.sort((a, b) => a.port - b.port);
    // What has left is drawn as a switch if it had more cables than an adapter has ports.
    node.inTier = node.type === "switch" || (node.type === "absent" && node.cables.length > 2);
  }
  for (const node of nodes.filter((each) => each.inTier)) {
    for (const { far } of node.cables.filter((cable) => !cable.far.inTier)) {
      if (far.cables.find((cable) => cable.far.inTier).far === node && !far.home) {
        far.home = node;
        node.hosts.push(far);
      }
    }
  }
  return { nodes, links };
}

function arrange(nodes) {
  const upper = nodes.filter((node) => !node.home).sort((a, b) => byName(a.name, b.name) || byName(a.guid, b.guid));
  const most = upper.reduce((n, node) => Math.max(n, node.hosts.length), 0);
  const tiers = [];
  let tier = upper.filter((node) => node.hosts.length * 4 >= most);
  while (tier.length > 0) {
    tier.forEach((node, i) => Object.assign(node, { tier: tiers.length, x: (i + 0.5) / tier.length }));
    tiers.push(tier);
    const rest = upper.filter((node) => node.tier === undefined);
    for (const node of rest) {
      node.pull = mean(node.cables.filter(({ far }) => far.tier !== undefined).map(({ far }) => far.x));
    }
    const next = rest.filter((node) => !Number.isNaN(node.pull));
    tier = next.length > 0 ? next.sort((a, b) => Math.round((a.pull - b.pull) * 1e6)) : rest;
  }
  return tiers;
}

// Takes the answer to the command "map".
export function loadFabric(data) {
  const { nodes, links } = connect(data), byGuid = new Map();
  for (const node of nodes) {
    for (const guid of [node.guid, ...node.portGuids]) byGuid.set(guid, node);
  }
  giveLabels(nodes);
  Object.assign(fabric, { nodes, links, byGuid, tiers: arrange(nodes) });
}
