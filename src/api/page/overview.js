// The first view, and the list of everything that needs attention.
import { memberCards } from "./cluster.js";
import { html } from "./dom.js";
import { eventTable, withLinks } from "./history.js";
import { count, deviceLink, link, section, styled } from "./parts.js";

const FIRST_FINDINGS = 4, FIRST_EVENTS = 8;
const GRAVE = /^(no_quorum|no_master|cut_off|member_unreachable|link_failed)$/;

function findingItem(finding) {
  const { kind, severity, guid, name, peer_guid: peer, text, advice } = finding;
  const isGrave = severity ? severity === "critical" : GRAVE.test(kind);
  return html("li", { class: isGrave ? "failed" : "degraded" }, html("span", {}, withLinks(text)),
    styled("quiet small", advice, " ", guid && (peer ? link(["cable", guid, finding.port], "Open the cable") :
      !text.includes(guid) && deviceLink(guid, name))));
}

export function findingsSection(findings, { most = Infinity, wide = true } = {}) {
  const tools = findings.length > most && link(["findings"], `Show all ${count(findings.length)}`);
  return section("findings", `Needs attention: ${count(findings.length)}`, { wide, tools }, html("ul", {},
    findings.length === 0 ? html("li", { class: "good" }, "Nothing.") : findings.slice(0, most).map(findingItem)));
}

export async function findingsView({ findings }) {
  return { title: "Needs attention", above: findingsSection(findings) };
}

export async function overviewView({ findings }) {
  return {
    map: {},
    above: [section("members", "Members", { wide: false }, html("div", { id: "roles" }, memberCards())),
      findingsSection(findings, { most: FIRST_FINDINGS, wide: false })],
    below: section("events", "Timeline", { tools: [link(["timeline"], "All events"), link(["timeline"], "Takeovers", { kind: "master" })] },
      await eventTable([], FIRST_EVENTS)),
  };
}
