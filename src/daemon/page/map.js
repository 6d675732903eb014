// Draws the fabric on a canvas: switches in tiers by their distance from the hosts, and each
// switch's hosts in a block below it. A node's x runs from 0 to 1, and zooming stretches only x.

// More healthy links than this make a grey wall and a slow page, so only a sample is drawn.
const MAX_HEALTHY_LINKS = 1500;
// Switches at the ends of unhealthy links get a tag with their name, if they are too narrow for it.
const MAX_TAGS = 24, NAMED_WIDTH = 80, LETTER_WIDTH = 6.5, TAG_HEIGHT = 16;
const MARGIN = 14, MAX_HOST_BAND = 80, MAX_CELL = 12, MAX_ZOOM = 100, PICK_DISTANCE = 20;

const byName = new Intl.Collator("en", { numeric: true }).compare;
const isSwitch = (node) => node.type === "switch";
const mean = (numbers) => numbers.reduce((a, b) => a + b, 0) / numbers.length;

function connect(data) {
  const nodes = data.nodes.map(([guid, name, type, addresses]) =>
    ({ guid, name, type, addresses, cables: [], hosts: [] }));
  const links = data.links.map(([a, aPort, b, bPort, state, gbps]) => {
    const link = { a: nodes[a], b: nodes[b], state, gbps };
    link.a.cables.push({ port: aPort, link, far: link.b, farPort: bPort });
    link.b.cables.push({ port: bPort, link, far: link.a, farPort: aPort });
    return link;
  });
  nodes.sort((a, b) => byName(a.name, b.name));
  for (const node of nodes) {
    node.cables.sort((a, b) => a.port - b.port);
    // What has left is drawn as a switch if it had more cables than an adapter has ports.
    node.inTier = isSwitch(node) || (node.type === "absent" && node.cables.length > 2);
  }
  for (const node of nodes.filter((each) => !each.inTier)) {
    node.home = node.cables.find(({ far }) => far.inTier)?.far;
    node.home?.hosts.push(node);
  }
  const byGuid = new Map(nodes.flatMap((node) =>
    [[node.guid, node], ...node.addresses.map(([, guid]) => [guid, node])]));
  return { nodes, links, byGuid };
}

// Returns the tiers from the bottom up, and gives each node in them its x.
function arrange(nodes) {
  const upper = nodes.filter((node) => !node.home);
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

export class FabricMap {
  nodes = [];
  links = [];
  tiers = [];
  tally = {};
  byGuid = new Map();
  members = [];
  zoom = 1;
  left = 0; // The x at the canvas's left edge.

  constructor(canvas, onSelect, onHint) {
    Object.assign(this, { canvas, onSelect, onHint });
    new ResizeObserver(() => this.redraw()).observe(canvas);
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    canvas.addEventListener("pointerdown", () => { this.dragged = 0; });
    canvas.addEventListener("pointermove", (event) => this.movePointer(event));
    canvas.addEventListener("click", (event) => this.dragged > 4 || this.select(this.nodeAt(event)?.guid));
  }

  load(data) {
    Object.assign(this, connect(data));
    this.tiers = arrange(this.nodes);
    this.tally = { up: 0, inactive: 0, degraded: 0, failed: 0, disabled: 0 };
    for (const link of this.links) this.tally[link.state]++;
    this.select(this.selected?.guid);
  }

  select(guid) {
    this.selected = this.nodes.find((node) => node.guid === guid);
    this.onSelect(this.selected);
    this.redraw();
  }

  // Selects the node, and comes close enough to read the names around it.
  reveal(guid) {
    this.select(guid);
    const anchor = this.selected?.home ?? this.selected;
    if (!anchor) return;
    this.zoom = Math.max(this.tiers[anchor.tier].length * NAMED_WIDTH / this.canvas.clientWidth, 1);
    this.pan(anchor.x - 0.5 / this.zoom);
  }

  markMembers(members) {
    const marks = members.map(({ name, role, port_guid: guid }) => ({ name, role, guid }));
    if (JSON.stringify(marks) !== JSON.stringify(this.members)) this.redraw();
    this.members = marks;
  }

  // Keeps what is at the fraction 'at' of the width in its place.
  zoomBy(factor, at = 0.5) {
    const x = this.left + at / this.zoom;
    this.zoom = Math.min(Math.max(this.zoom * factor, 1), MAX_ZOOM);
    this.pan(x - at / this.zoom);
  }

  pan(left) {
    this.left = Math.min(Math.max(left, 0), 1 - 1 / this.zoom);
    this.redraw();
  }

  turnWheel(event) {
    if (!event.ctrlKey) return; // The wheel alone scrolls the page.
    event.preventDefault();
    this.zoomBy(1.002 ** -event.deltaY, event.offsetX / this.canvas.clientWidth);
  }

  movePointer(event) {
    if (event.buttons === 0) {
      this.canvas.title = this.nodeAt(event)?.name ?? "";
      return;
    }
    this.dragged += Math.abs(event.movementX);
    this.pan(this.left - event.movementX / this.canvas.clientWidth / this.zoom);
  }

  nodeAt({ offsetX, offsetY }) {
    let nearest, least = PICK_DISTANCE;
    for (const node of this.nodes) {
      const distance = Math.hypot(node.px - offsetX, node.py - offsetY);
      if (distance < least) [nearest, least] = [node, distance];
    }
    return nearest;
  }

  redraw() {
    cancelAnimationFrame(this.frame);
    this.frame = requestAnimationFrame(() => this.draw());
  }

  // Gives every node its centre (px, py) and its size (w, h) in pixels.
  place(width, height) {
    const span = (width - 2 * MARGIN) * this.zoom;
    const widthIn = (tier) => Math.min(Math.max(span / tier.length * 0.85, 1), 110);
    const columnsOf = (node, w) => Math.max(Math.min(Math.floor(w / MAX_CELL), node.hosts.length), 1);
    const lowest = this.tiers[0] ?? [];
    const deepest = Math.max(0, ...lowest.map((node) => node.hosts.length / columnsOf(node, widthIn(lowest))));
    const band = Math.min(Math.ceil(deepest) * MAX_CELL, MAX_HOST_BAND);
    const bottom = height - band - TAG_HEIGHT - 2 * MARGIN;
    const rise = (bottom - MARGIN) / Math.max(this.tiers.length - 1, 1);
    for (const tier of this.tiers) {
      for (const node of tier) {
        Object.assign(node, { px: MARGIN + (node.x - this.left) * span, py: bottom - node.tier * rise,
          w: widthIn(tier), h: 18 });
        const columns = columnsOf(node, node.w), dx = Math.min(node.w / columns, MAX_CELL);
        const dy = Math.min(Math.max(band, MAX_CELL) / Math.ceil(node.hosts.length / columns), MAX_CELL);
        node.hosts.forEach((host, i) => Object.assign(host, {
          px: node.px + (i % columns - (columns - 1) / 2) * dx,
          py: node.py + 16 + (Math.floor(i / columns) + 0.5) * dy,
          w: dx > 3 ? dx * 0.75 : dx, h: dy * 0.75 }));
      }
    }
  }

  stroke(links, style, width, alpha = 1, dashes = []) {
    const pen = Object.assign(this.pen, { strokeStyle: this.colour(style), lineWidth: width, globalAlpha: alpha });
    pen.setLineDash(dashes);
    for (const { a, b } of links) {
      const bow = a.inTier && a.tier === b.tier ? Math.min(Math.abs(a.px - b.px) / 2 + 20, 1.8 * a.py) : 0;
      pen.beginPath();
      pen.moveTo(a.px, a.py);
      pen.quadraticCurveTo((a.px + b.px) / 2, (a.py + b.py) / 2 - bow, b.px, b.py);
      pen.stroke();
    }
    pen.globalAlpha = 1;
  }

  box({ px, py, w, h }, style, least = 0) {
    [w, h] = [Math.max(w, least), Math.max(h, least)];
    this.pen.fillStyle = this.colour(style);
    this.pen.fillRect(px - w / 2, py - h / 2, w, h);
  }

  drawLinks(isVisible) {
    const healthy = this.links.filter(({ a, b, state }) =>
      state === "up" && !a.home && !b.home && (isVisible(a) || isVisible(b)));
    const share = Math.min(MAX_HEALTHY_LINKS / healthy.length, 1);
    // Steps of the golden ratio sample evenly, and never fall in with a regular fabric's period.
    const sample = healthy.filter((_, i) => (i * 0.6180339887) % 1 < share);
    this.stroke(sample, "up", 1, Math.min(Math.max(60 / sample.length, 0.12), 0.6));
    this.stroke(this.selected?.cables.map(({ link }) => link) ?? [], "chosen", 1.2);
    for (const state of ["disabled", "inactive", "degraded", "failed"]) {
      this.stroke(this.links.filter((link) => link.state === state), state,
        this.tally[state] > 100 ? 1 : 2.5, 1, state === "failed" ? [7, 4] : []);
    }
    this.onHint("Click a node for its cables. Ctrl and the wheel zoom, and dragging moves." +
      (share < 1 ? ` One in ${Math.round(1 / share)} healthy links is drawn, and all others.` : ""));
  }

  drawNodes(nodes) {
    Object.assign(this.pen, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
    for (const node of nodes) {
      this.box(node, node.type === "absent" ? "failed" : node.inTier ? "switch" : "up");
      const letters = Math.floor(node.w / LETTER_WIDTH);
      if (node.inTier && letters >= 5) {
        this.pen.fillStyle = this.colour("card");
        const text = node.name.length > letters ? "…" + node.name.slice(1 - letters) : node.name;
        this.pen.fillText(text, node.px, node.py + 1, node.w);
      }
    }
    for (const host of nodes.filter((node) => node.home)) {
      const ailing = host.cables.find(({ link }) => link.state !== "up");
      if (ailing) this.box(host, ailing.link.state, 6);
    }
    if (this.selected) {
      const { px, py, w, h } = this.selected;
      Object.assign(this.pen, { strokeStyle: this.colour("chosen"), lineWidth: 2 }).setLineDash([]);
      this.pen.strokeRect(px - w / 2 - 3, py - h / 2 - 3, w + 6, h + 6);
    }
  }

  // Writes beside the node, unless that would cover an earlier tag.
  tag(node, text, style, taken) {
    const { clientWidth } = this.canvas, w = this.pen.measureText(text).width + 10, h = TAG_HEIGHT;
    const px = Math.min(Math.max(node.px, w / 2), clientWidth - w / 2);
    const py = node.py + (node.home ? 15 : node.py < 3 * MARGIN ? 20 : -20);
    if (taken.some((other) => Math.abs(other.px - px) * 2 < other.w + w && Math.abs(other.py - py) < h)) return;
    taken.push({ px, py, w });
    this.box({ px, py, w, h }, style);
    this.pen.fillStyle = this.colour("card");
    this.pen.fillText(text, px, py + 1);
  }

  drawTags(isVisible) {
    const taken = [], hasNoRoom = (node) => node.home || node.w < 5 * LETTER_WIDTH;
    if (this.selected && isVisible(this.selected) && hasNoRoom(this.selected)) {
      this.tag(this.selected, this.selected.name, "chosen", taken);
    }
    for (const { name, role, guid } of this.members) {
      const node = this.byGuid.get(guid), style = { master: "good", unreachable: "failed" }[role] ?? "switch";
      if (!node || !isVisible(node)) continue;
      if (node.home) this.box(node, style, 6);
      this.tag(node, name, style, taken);
    }
    for (const { a, b, state } of this.links) {
      if (state === "up" || taken.length >= MAX_TAGS) continue;
      for (const node of a.home ? [a] : b.home ? [b] : [a, b]) {
        if (isVisible(node) && hasNoRoom(node)) this.tag(node, node.name, state, taken);
      }
    }
  }

  draw() {
    const { canvas } = this, { clientWidth: width, clientHeight: height } = canvas;
    const styles = getComputedStyle(canvas), colours = {};
    this.colour = (name) => colours[name] ??= styles.getPropertyValue(`--${name}`);
    Object.assign(canvas, { width: width * devicePixelRatio, height: height * devicePixelRatio });
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    this.place(width, height);
    const isVisible = ({ px, w }) => px + w >= 0 && px - w <= width;
    this.drawLinks(isVisible);
    this.drawNodes(this.nodes.filter(isVisible));
    this.drawTags(isVisible);
  }
}
