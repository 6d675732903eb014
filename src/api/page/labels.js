// Names that tell nodes apart. Sites give many switches long names that differ in the middle, or
// leave them all with the factory's. The search finds a node by either of the texts made here.

const SHORT_ENOUGH = 12, GUID_DIGITS = 6;

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return [...groups.values()];
}

// The end of each one's GUID, as long as it has to be.
function guidEndings(nodes) {
  for (let digits = GUID_DIGITS; ; digits += 2) {
    const endings = nodes.map(({ guid }) => `…${guid.slice(-digits)}`);
    if (new Set(endings).size === nodes.length) return endings;
  }
}

// For names that differ only in digits: keeps the words in which they differ.
function dropSharedWords(nodes) {
  const split = nodes.map(({ name }) => name.split(/([^\p{L}\p{N}]+)/u)); // Words are at even places.
  const differs = split[0].map((part, i) => split.some((parts) => parts[i] !== part));
  nodes.forEach((node, n) => {
    node.label = split[n].map((part, i) => differs[i] || (differs[i - 1] && differs[i + 1]) ? part : "…")
      .join("").replace(/…+/g, "…").replace(/^…|…$/g, "");
  });
}

// Gives every node a 'title', which no other has, and every switch a short 'label' for the map.
export function giveLabels(nodes) {
  for (const namesakes of groupBy(nodes, ({ name }) => name)) {
    const endings = namesakes.length > 1 ? guidEndings(namesakes) : [];
    namesakes.forEach((node, i) => Object.assign(node,
      { title: endings[i] ? `${node.name} ${endings[i]}` : node.name, label: endings[i] ?? node.name }));
  }
  const switches = nodes.filter((node) => node.inTier);
  const long = switches.filter((node) => node.label === node.name && node.name.length > SHORT_ENOUGH);
  for (const family of groupBy(long, ({ name }) => name.replace(/\d+/g, "0").replace(/\b\p{L}0/gu, "A0"))) {
    if (family.length > 1) dropSharedWords(family);
  }
  for (const node of long) node.label = node.label.replace(/^MF0;|\/U1$/g, "");
  for (const alike of groupBy(switches, ({ label }) => label)) {
    if (alike.length > 1) alike.forEach((node) => { node.label = node.title; });
  }
}
