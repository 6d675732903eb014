// The map: what it marks, and how the pointer and the keyboard move about it.
import { addressOf } from "./address.js";
import { byId, fill } from "./dom.js";
import { draw, LABELLED_WIDTH } from "./drawing.js";
import { fabric } from "./fabric.js";

const MAX_ZOOM = 400, ZOOM_STEP = 2.5, PICK_DISTANCE = 14;
const HINT = "Choose a node to open it. Ctrl and the wheel zoom, and dragging moves. By keyboard: arrows, +, − and Enter.";

const canvas = byId("map");
let paint = { links: new Map(), nodes: new Map(), notes: new Map() };
let marks = { guids: [], port: undefined }, members = [];
let zoom = 1, left = 0; // The x at the canvas's left edge.
let cursorGuid, frame, dragged = 0, draggedFrom = 0;

const chosenNodes = () => marks.guids.map((guid) => fabric.byGuid.get(guid)).filter(Boolean);
const describe = (node) => [node.title, paint.notes?.get(node)].filter(Boolean).join(", ");

function redraw() {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(() => {
    if (canvas.clientWidth === 0) return;
    const chosen = chosenNodes(), cursor = fabric.byGuid.get(cursorGuid);
    const chosenLinks = (chosen.length <= 16 ? chosen : []).flatMap((node) => node.cables)
      .filter(({ port }) => (marks.port ?? port) === port).map(({ link }) => link);
    const isSampled = draw(canvas, { zoom, left, paint, members, cursor, chosenLinks, chosen: new Set(chosen) });
    fill("hint", cursor ? describe(cursor) : [HINT, isSampled && " Where links are many, an even sample is drawn."]);
  });
}

function pan(x) {
  left = Math.min(Math.max(x, 0), 1 - 1 / zoom);
  redraw();
}

// Keeps what is at the fraction 'at' of the width in its place.
function zoomBy(factor, at = 0.5) {
  const x = left + at / zoom;
  zoom = Math.min(Math.max(zoom * factor, 1), MAX_ZOOM);
  pan(x - at / zoom);
}

// Comes close enough to read the labels around the node.
function reveal(node) {
  const { tier, x } = node.home ?? node;
  zoom = Math.max(fabric.tiers[tier].length * LABELLED_WIDTH / canvas.clientWidth, zoom);
  pan(x - 0.5 / zoom);
}

// 'fresh' comes from colouring.js.
export function paintMap(fresh) {
  paint = fresh;
  redraw();
}

// Marks the nodes with those GUIDs, and their cables, or only that on one port.
export function markOnMap({ guids = [], port = undefined }) {
  const isNew = String([guids, port]) !== String([marks.guids, marks.port]);
  marks = { guids, port };
  if (!isNew) return;
  zoom = 1;
  if (chosenNodes().length === 1) reveal(chosenNodes()[0]);
  else pan(0);
}

export function markMembers(fresh) {
  if (JSON.stringify(fresh) !== JSON.stringify(members)) redraw();
  members = fresh;
}

function nodeAt({ offsetX, offsetY }) {
  let nearest, least = PICK_DISTANCE;
  for (const node of fabric.nodes) {
    const distance = Math.hypot(Math.max(Math.abs(node.px - offsetX) - node.w / 2, 0),
      Math.max(Math.abs(node.py - offsetY) - node.h / 2, 0));
    if (distance < least) [nearest, least] = [node, distance];
  }
  return nearest;
}

function open(node) {
  if (node) location.hash = addressOf([node.inTier ? "switch" : "host", node.guid]);
}

function neighbour(node, key) {
  const row = node.home?.hosts ?? fabric.tiers[node.tier];
  const nearestIn = (tier) => tier?.[Math.floor(node.x * tier.length)];
  return {
    ArrowLeft: row[row.indexOf(node) - 1],
    ArrowRight: row[row.indexOf(node) + 1],
    ArrowUp: node.home ?? nearestIn(fabric.tiers[node.tier + 1]),
    ArrowDown: nearestIn(fabric.tiers[node.tier - 1]) ?? node.hosts[0],
  }[key] ?? node;
}

function pressKey(event) {
  const { key } = event, cursor = fabric.byGuid.get(cursorGuid);
  if (event.ctrlKey || event.altKey || event.metaKey || fabric.tiers.length === 0) return;
  if (key.startsWith("Arrow")) {
    const next = cursor ? neighbour(cursor, key) : chosenNodes()[0] ?? fabric.tiers[0][0];
    cursorGuid = next.guid;
    reveal(next);
  } else if (key === "Enter") open(cursor);
  else if (key === "+" || key === "-") zoomBy(key === "+" ? ZOOM_STEP : 1 / ZOOM_STEP);
  else return;
  event.preventDefault();
}

function movePointer(event) {
  if (event.buttons === 0) {
    const node = nodeAt(event);
    canvas.title = node ? describe(node) : "";
    return;
  }
  const moved = event.clientX - draggedFrom;
  draggedFrom = event.clientX;
  dragged += Math.abs(moved);
  pan(left - moved / canvas.clientWidth / zoom);
}

function turnWheel(event) {
  if (!event.ctrlKey) return; // The wheel alone scrolls the page.
  event.preventDefault();
  zoomBy(1.002 ** -event.deltaY, event.offsetX / canvas.clientWidth);
}

new ResizeObserver(redraw).observe(canvas);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
canvas.addEventListener("wheel", turnWheel, { passive: false });
canvas.addEventListener("pointerdown", (event) => { [dragged, draggedFrom] = [0, event.clientX]; });
canvas.addEventListener("pointermove", movePointer);
canvas.addEventListener("click", (event) => dragged > 4 || open(nodeAt(event)));
canvas.addEventListener("keydown", pressKey);
canvas.addEventListener("blur", () => {
  cursorGuid = undefined;
  redraw();
});
byId("zoom-in").addEventListener("click", () => zoomBy(ZOOM_STEP));
byId("zoom-out").addEventListener("click", () => zoomBy(1 / ZOOM_STEP));
byId("zoom-all").addEventListener("click", () => zoomBy(0));
