// The search for a host or a switch, by any name that qsmctl takes or by part of one.
import { ask } from "./api.js";
import { byId, fill } from "./dom.js";
import { fabric } from "./fabric.js";
import { count, link, nameOf, note, styled } from "./parts.js";

const PAUSE_MS = 120;

const field = byId("search"), matches = byId("matches");
let timer;

// The member knows nothing of the names that labels.js has shortened.
function labelledAs(text) {
  const isShownSo = (name) => name.replace(/\s+/g, " ") === text.replace(/\s+/g, " ");
  return text.includes("…") ? fabric.nodes.find(({ label, title }) => isShownSo(label) || isShownSo(title)) : null;
}

// Returns whether the first match can be opened unseen. A name that merely has the digits of a LID
// cannot.
async function search() {
  const text = field.value.trim();
  clearTimeout(timer);
  let found = { exact: true, total: 0, rows: [] }, heading = null;
  try {
    if (text !== "") found = await ask("search", { text: labelledAs(text)?.guid ?? text });
  } catch (error) {
    heading = `The search has failed: ${error.message}`;
  }
  if (text !== field.value.trim()) return false;
  const isStrayLid = !found.exact && /^(\d{1,5}|0x[\da-f]{1,4})$/i.test(text);
  if (isStrayLid) heading = `No port has the LID ${text}.${found.total > 0 ? " Names with those digits:" : ""}`;
  else if (text !== "" && found.total === 0) heading ??= "Nothing found.";
  fill("matches", heading && note(heading), found.rows.map(({ kind, guid, name, lid, present }) =>
    link([kind, guid], [nameOf(guid, name), " ", styled("quiet small whole", `${kind}, LID ${lid}${present ? "" : ", off"}`)])),
  found.total > found.rows.length && note(`and ${count(found.total - found.rows.length)} more`));
  return !isStrayLid;
}

function close() {
  field.value = "";
  fill("matches");
}

async function pressKey(event) {
  const stops = [field, ...matches.querySelectorAll("a")], step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Escape") {
    close();
    field.focus();
  } else if (event.key === "Enter" && event.target === field && await search()) {
    matches.querySelector("a")?.click();
  }
}

field.addEventListener("input", () => {
  clearTimeout(timer);
  timer = setTimeout(search, PAUSE_MS);
});
byId("finder").addEventListener("keydown", pressKey);
// Safari gives a link no focus, and would hide the matches before the click.
matches.addEventListener("mousedown", (event) => event.preventDefault());
matches.addEventListener("click", (event) => {
  if (!event.target.closest("a")) return;
  byId("main").focus({ preventScroll: true });
  close();
});
document.addEventListener("keydown", (event) => {
  if (event.key === "/" && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    field.focus();
  }
});
