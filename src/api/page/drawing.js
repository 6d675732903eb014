// Draws the fabric on a canvas. Zooming stretches only x.
import { fabric } from "./fabric.js";

// More links of one style than this make a wall and a slow page, so only a sample is drawn.
const MAX_LINKS = 1500;
const MAX_TAGS = 24, TAG_HEIGHT = 16, MARGIN = 14;
const MAX_WIDTH = 130, FLAT_HEIGHT = 18, MAX_HEIGHT = 84, MAX_HOST_BAND = 80, MAX_CELL = 12;
const LETTER_WIDTH = 6.6, LINE_HEIGHT = 9;

// The room that a switch needs, for its label to be drawn upright.
export const LABELLED_WIDTH = 24;

// A tier's labels lie flat if they fit, else stand upright if they can, and else are left out.
function shapeOf(tier, span, room) {
  const w = Math.min(Math.max(span / tier.length * 0.85, 1), MAX_WIDTH);
  const lengths = tier.map(({ label }) => label.length).sort((a, b) => a - b);
  const needed = lengths[Math.floor(lengths.length * 0.9)] * LETTER_WIDTH + 10;
  const stands = w < Math.min(needed, MAX_HEIGHT) && w >= LINE_HEIGHT && room >= 2 * FLAT_HEIGHT;
  return { w, h: stands ? Math.min(needed, MAX_HEIGHT, room) : FLAT_HEIGHT, stands,
    isLabelled: stands || w >= Math.min(needed, MAX_HEIGHT) };
}

// Gives every node its centre (px, py) and its size (w, h) in pixels.
function place(width, height, { zoom, left }) {
  const { tiers } = fabric, span = (width - 2 * MARGIN) * zoom;
  if (tiers.length === 0) return;
  const shapes = tiers.map((tier) => shapeOf(tier, span, height / tiers.length * 0.55));
  const columnsOf = ({ hosts }, w) =>
    Math.max(Math.min(Math.floor(w / Math.min(MAX_CELL, Math.sqrt(w * MAX_HOST_BAND / hosts.length))), hosts.length), 1);
  const deepest = Math.max(...tiers[0].map((node) => node.hosts.length / columnsOf(node, shapes[0].w)));
  const band = Math.min(Math.ceil(deepest) * MAX_CELL, MAX_HOST_BAND);
  const bottom = height - band - TAG_HEIGHT - MARGIN - shapes[0].h / 2;
  const rise = (bottom - MARGIN / 2 - shapes.at(-1).h / 2) / Math.max(tiers.length - 1, 1);
  for (const node of tiers.flat()) {
    Object.assign(node, shapes[node.tier], { px: MARGIN + (node.x - left) * span, py: bottom - node.tier * rise });
    const columns = columnsOf(node, node.w), dx = Math.min(node.w / columns, MAX_CELL);
    const dy = Math.min(Math.max(band, MAX_CELL) / Math.ceil(node.hosts.length / columns), MAX_CELL);
    node.hosts.forEach((host, i) => {
      host.px = node.px + (i % columns - (columns - 1) / 2) * dx;
      host.py = node.py + node.h / 2 + 6 + (Math.floor(i / columns) + 0.5) * dy;
      host.w = dx > 3 ? dx * 0.75 : dx;
      host.h = dy * 0.75;
    });
  }
}

class Drawing {
  taken = []; // The tags so far.
  isSampled = false;

  constructor(canvas, scene) {
    const styles = getComputedStyle(canvas), colours = {};
    this.colour = (name) => colours[name] ??= styles.getPropertyValue(`--${name}`);
    this.scene = scene;
    this.width = canvas.clientWidth;
    canvas.width = this.width * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.pen = canvas.getContext("2d");
    this.pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this.pen, { font: "11px system-ui, sans-serif", textAlign: "center", textBaseline: "middle" });
  }

  isVisible = ({ px, w }) => px + w >= 0 && px - w <= this.width;

  stroke(links, style, isFaint = false) {
    const visible = links.filter(({ a, b }) => this.isVisible(a) || this.isVisible(b));
    const share = Math.min(MAX_LINKS / visible.length, 1), { pen } = this;
    // Steps of the golden ratio sample evenly, and never fall in with a regular fabric's period.
    const sample = visible.filter((_, i) => (i * 0.6180339887) % 1 < share);
    this.isSampled ||= share < 1;
    pen.strokeStyle = this.colour(style);
    pen.lineWidth = isFaint || sample.length > 16 ? 1 : 2.5;
    pen.globalAlpha = isFaint ? Math.min(Math.max(60 / sample.length, 0.1), 0.6) : 1;
    pen.setLineDash(style === "failed" ? [7, 4] : []);
    for (const { a, b } of sample) {
      const bow = a.inTier && a.tier === b.tier ? Math.min(Math.abs(a.px - b.px) / 2 + 20, 1.8 * a.py) + a.h : 0;
      const reach = Math.sign(b.py - a.py) / 2; // A link ends at a node's edge.
      pen.beginPath();
      pen.moveTo(a.px, a.py + reach * a.h);
      pen.quadraticCurveTo((a.px + b.px) / 2, (a.py + b.py + reach * (a.h - b.h)) / 2 - bow, b.px, b.py - reach * b.h);
      pen.stroke();
    }
    pen.globalAlpha = 1;
    pen.setLineDash([]);
  }

  box({ px, py, w, h }, style, least = 0) {
    [w, h] = [Math.max(w, least), Math.max(h, least)];
    this.pen.fillStyle = this.colour(style);
    this.pen.fillRect(px - w / 2, py - h / 2, w, h);
  }

  outline({ px, py, w, h }, style) {
    Object.assign(this.pen, { strokeStyle: this.colour(style), lineWidth: 2 });
    this.pen.strokeRect(px - w / 2 - 3, py - h / 2 - 3, w + 6, h + 6);
  }

  // Narrows the letters, rather than lose the ones that tell two switches apart.
  label({ label, px, py, w, h, stands }) {
    this.pen.save();
    this.pen.fillStyle = this.colour("card");
    this.pen.translate(px, py);
    this.pen.rotate(stands ? -Math.PI / 2 : 0);
    this.pen.fillText(label, 0, 1, (stands ? h : w) - 4);
    this.pen.restore();
  }

  // Writes beside the node, unless that would cover an earlier tag.
  tag(node, text, style) {
    const w = this.pen.measureText(text).width + 10, h = TAG_HEIGHT, away = node.h / 2 + 11;
    const px = Math.min(Math.max(node.px, w / 2), this.width - w / 2);
    const py = node.py + (node.home || node.py < away + h ? away : -away);
    const covers = (other) => Math.abs(other.px - px) * 2 < other.w + w && Math.abs(other.py - py) < h;
    if (!this.isVisible(node) || this.taken.length >= MAX_TAGS || this.taken.some(covers)) return;
    this.taken.push({ px, py, w });
    this.box({ px, py, w, h }, style);
    this.pen.fillStyle = this.colour("card");
    this.pen.fillText(text, px, py + 1);
  }

  drawLinks() {
    const isTrunk = ({ a, b }) => !a.home && !b.home, { paint, chosenLinks } = this.scene;
    this.stroke(fabric.links.filter((link) => link.state === "up" && isTrunk(link)), "up", true);
    this.stroke(chosenLinks.filter(({ state }) => state === "up"), "chosen");
    // A host's own box shows the colour of its cable.
    for (const [style, links] of paint.links) this.stroke(links.filter(isTrunk), style);
  }

  drawNodes() {
    const { paint, chosen } = this.scene, least = paint.nodes.size < 200 ? 6 : 0;
    const nodes = fabric.nodes.filter(this.isVisible);
    for (const node of nodes) this.box(node, node.type === "absent" ? "failed" : node.inTier ? "switch" : "up");
    for (const node of nodes) {
      if (paint.nodes.has(node)) this.box(node, paint.nodes.get(node), least);
      else if (chosen.has(node) && node.type !== "absent") this.box(node, "chosen", chosen.size < 200 ? 6 : 0);
      if (node.isLabelled) this.label(node);
    }
    if (chosen.size <= MAX_TAGS) chosen.forEach((node) => this.outline(node, "chosen"));
  }

  drawTags() {
    const { paint, chosen, cursor, members } = this.scene;
    if (cursor) {
      this.outline(cursor, "ink");
      this.tag(cursor, cursor.title, "ink");
    }
    for (const node of chosen.size <= 2 ? chosen : []) {
      if (!node.isLabelled) this.tag(node, node.label, "chosen");
    }
    for (const { name, style, guid } of members) {
      const node = fabric.byGuid.get(guid);
      if (node?.home && paint.nodes.size === 0) this.box(node, style, 6);
      if (node) this.tag(node, name, style);
    }
    for (const [style, links] of [...paint.links].reverse()) {
      for (const { a, b } of links.length <= MAX_TAGS / 2 ? links : []) {
        for (const node of a.home ? [a] : b.home ? [b] : [a, b]) {
          if (!node.isLabelled && node.home?.type !== "absent") this.tag(node, node.label, style);
        }
      }
    }
  }
}

// Returns whether only a sample of the links is drawn.
export function draw(canvas, scene) {
  const drawing = new Drawing(canvas, scene);
  place(canvas.clientWidth, canvas.clientHeight, scene);
  drawing.drawLinks();
  drawing.drawNodes();
  drawing.drawTags();
  return drawing.isSampled;
}
