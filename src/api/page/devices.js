// The views of a host and of a switch. Either address takes any name that qsmctl takes.
import { ask, askWithToken, isSignedIn } from "./api.js";
import { eventTable, hostEventTable } from "./history.js";
import { findingsSection } from "./overview.js";
import { byName, clock, deviceLink, guid, link, nameOf, section, styled, subject, table } from "./parts.js";
import { signInForm } from "./session.js";

const LAST_EVENTS = 20;

const lids = ({ lid, lmc }) => lmc > 0 ? `${lid} to ${lid + 2 ** lmc - 1}` : lid;
const presence = ({ absent_since: since }) => since ? styled("failed", `off since ${clock(since)} UTC`) : "present";
const byPlace = (a, b) => byName(a.name, b.name) || a.port - b.port;

export const speed = ({ link: width, gbps, expected_gbps: expected }) =>
  width && `${width}, ${gbps} Gb/s${gbps < expected ? ` of ${expected}` : ""}`;

function cableSection({ kind, cables }) {
  return section("cables", "Cables", {}, table({
    ...kind === "host" && { Adapter: (cable) => cable.name },
    Cable: (cable) => link(["cable", cable.guid, cable.port], `port ${cable.port}`),
    State: (cable) => styled(cable.state, cable.state),
    Link: speed,
    To: (cable) => deviceLink(cable.peer_guid, cable.peer_name),
    "Its port": (cable) => cable.peer_port,
    "Its GUID": (cable) => guid(cable.peer_guid),
  }, cables.sort(byPlace)));
}

// "partitions" reads like: storage=full 0x0020=limited
function partitionLinks({ tenant, partitions }) {
  return [...partitions.matchAll(/(.+?)=(full|limited|both)(?: |$)/g)].map(([, name, membership]) =>
    styled("item", link([name === tenant ? "tenant" : "partition", name], name), ` ${membership}`));
}

async function portSection({ addresses }) {
  const { ports = [] } = isSignedIn() && addresses.length > 0 ?
    await askWithToken("host show", { host: addresses.map((address) => address.guid).join() }) : {};
  const shown = (address) => ports.find((port) => port.guid === address.guid);
  return section("ports", "Ports", {}, table({
    Adapter: (address) => address.name,
    Port: (address) => address.port,
    "Port GUID": (address) => guid(address.guid),
    "Node GUID": (address) => guid(address.node_guid),
    LID: lids,
    State: presence,
    ...ports.length > 0 && {
      Tenant: (address) => {
        const { tenant } = shown(address);
        return tenant === "(shared)" ? "shared by all" : tenant ? link(["tenant", tenant], tenant) : null;
      },
      Partitions: (address) => partitionLinks(shown(address)),
    },
  }, addresses.sort(byPlace)));
}

export async function deviceView({ words: [name = ""], findings }) {
  const device = await ask("device", { name }), [address] = device.addresses;
  const nodeGuids = [...new Set([device.guid, ...device.addresses.map((each) => each.node_guid)])];
  const guids = [...nodeGuids, ...device.addresses.map((each) => each.guid)];
  const isHost = device.kind === "host", title = isHost ? device.name : nameOf(device.guid, device.name);
  const peerGuids = device.cables.map((cable) => cable.peer_guid);
  const own = findings.filter((finding) => guids.includes(finding.guid) || guids.includes(finding.peer_guid) ||
    (isHost && finding.hosts > 0 && peerGuids.includes(finding.guid))); // Its switch is dead or mute.
  const head = isHost ? [subject("Host", title, {}), await portSection(device)] :
    subject("Switch", title, { GUID: guid(device.guid), LID: address && lids(address), State: address && presence(address),
      Ports: device.ports, "With a cable": device.cables.length });
  return {
    title,
    map: { guids: nodeGuids },
    above: [head, own.length > 0 && findingsSection(own)],
    below: [cableSection(device), isHost && !isSignedIn() && signInForm("A host's partitions and its tenant need"),
      section("events", "Timeline", {}, await (nodeGuids.length > 1 ? hostEventTable(device.name, guids, peerGuids, LAST_EVENTS) :
        eventTable([`find=${device.guid}`], LAST_EVENTS)))],
  };
}
