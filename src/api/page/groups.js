// The views of hosts that belong together: partitions, tenants and jobs.
import { ask, askWithToken } from "./api.js";
import { suspectTable } from "./cables.js";
import { byName, count, deviceLink, filtered, filterField, filters, guid, link, section, styled, subject, table, time, unread }
  from "./parts.js";

const LISTED = 5000; // Rows that are fetched, of which a table shows the first.

const yesOrNo = (value, style = "failed") => value ? "yes" : styled(style, "no");
const hostLink = (row) => row.host ? link(["host", row.guid], row.host) : deviceLink(row.guid, row.description || null);
const guidsOf = (rows) => rows.map((row) => row.guid);

function listView(title, columns, { rows, total }) {
  return { title, above: section("list", `${title}: ${count(total)}`, { tools: filterField(`Filter the ${title}`) },
    table(columns, rows, { total })) };
}

function portSection(heading, columns, rows) {
  return section("ports", `${heading}: ${count(rows.length)}`, { tools: filterField(`Filter the ${heading}`) },
    table({ Host: hostLink, "Port GUID": (row) => guid(row.guid), ...columns }, filtered(rows)));
}

export async function partitionsView() {
  return listView("Partitions", {
    Name: (row) => link(["partition", row.pkey], row.name || "unnamed"),
    P_Key: (row) => row.pkey,
    Full: (row) => count(row.full),
    Limited: (row) => count(row.limited),
  }, await ask("map-partitions", { filters: filters(), last: LISTED }));
}

export async function partitionView({ words: [name = ""] }) {
  const partition = await askWithToken("partition show", { partition: name }), title = partition.name || partition.pkey;
  return {
    title,
    map: { guids: guidsOf(partition.members) },
    above: subject("Partition", title, { P_Key: partition.pkey, SL: partition.sl, IPoIB: yesOrNo(partition.ipoib, "quiet"),
      MTU: partition.mtu_bytes, "Gb/s": partition.rate_gbps }),
    below: portSection("Members", { Membership: (row) => row.membership, Present: (row) => yesOrNo(row.present) },
      partition.members),
  };
}

export async function tenantsView() {
  return listView("Tenants", {
    Name: (row) => link(["tenant", row.name], row.name),
    P_Key: (row) => row.pkey,
    Ports: (row) => count(row.ports),
  }, await askWithToken("tenant list", { filters: filters() }));
}

export async function tenantView({ words: [name = ""] }) {
  const tenant = await askWithToken("tenant show", { tenant: name });
  return {
    title: tenant.name,
    map: { guids: guidsOf(tenant.ports) },
    above: subject("Tenant", tenant.name, { P_Key: tenant.pkey, SL: tenant.sl,
      Changes: link(["audit"], "in the audit trail", { find: tenant.name }) }),
    below: portSection("Ports", { Present: (row) => yesOrNo(row.present), Enforced: (row) => yesOrNo(row.enforced) },
      tenant.ports.sort((a, b) => byName(a.host, b.host))),
  };
}

export async function jobsView() {
  return listView("Jobs", {
    Name: (row) => link(["job", row.name], row.name),
    Ports: (row) => count(row.ports),
    Rings: (row) => row.rings,
    "Since (UTC)": (row) => time(row.since),
    "Until (UTC)": (row) => time(row.until),
  }, await askWithToken("job list", { filters: filters() }));
}

export async function jobView({ words: [name = ""] }) {
  const job = await askWithToken("job show", { name }), guids = guidsOf(job.ports);
  const found = guids.length > 0 ? await askWithToken("suspects", { hosts: guids }) : null;
  return {
    title: job.name,
    map: { guids },
    above: [subject("Job", job.name, { Rings: job.rings, "Since (UTC)": time(job.since), "Until (UTC)": time(job.until) }),
      found && section("suspects", "Cables that may slow it", { tools: unread(found) }, suspectTable(found.suspects))],
    below: portSection("Ports", { "In its ring, after": (row) => row.after, Routed: (row) => yesOrNo(row.routed, "quiet") },
      job.ports.sort((a, b) => byName(a.host, b.host))),
  };
}
