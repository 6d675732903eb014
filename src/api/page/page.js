// Shows the view that the address names, and keeps it fresh.
//
// A view is given the address and the findings. It asks the member for the rest, and returns
// {title, above, below, map}: what goes above and below the map, and what that is to mark. Without
// 'map' there is none.
import { addressOf, here, setParam } from "./address.js";
import { ask, isSignedIn, NeedsToken, Refusal, repeat } from "./api.js";
import { cablesView, cableView } from "./cables.js";
import { stateMark, takePulse } from "./cluster.js";
import { colourBy } from "./colouring.js";
import { deviceView } from "./devices.js";
import { byId, fill, html } from "./dom.js";
import { loadFabric } from "./fabric.js";
import { jobsView, jobView, partitionsView, partitionView, tenantsView, tenantView } from "./groups.js";
import { auditView, timelineView } from "./history.js";
import { markOnMap, paintMap } from "./map.js";
import { findingsView, overviewView } from "./overview.js";
import { link, section } from "./parts.js";
import "./search.js";
import { sessionView, signInForm, watchSession } from "./session.js";

const REFRESH_MS = 1000, TYPING_MS = 150;
/** @type {Map<string, Function>} */
const VIEWS = new Map(Object.entries({
  "": overviewView, findings: findingsView, host: deviceView, switch: deviceView, cables: cablesView, cable: cableView,
  partitions: partitionsView, partition: partitionView, tenants: tenantsView, tenant: tenantView, jobs: jobsView,
  job: jobView, timeline: timelineView, audit: auditView, session: sessionView,
}));
const TABS = { "": "Overview", cables: "Cables", partitions: "Partitions", tenants: "Tenants", jobs: "Jobs",
  timeline: "Timeline", audit: "Audit" };

let overview = null, overviewMark, shownPath = null, typing, filtering = Promise.resolve();

const failure = (text) => ({ above: section("refusal", "Cannot show this", {}, html("p", {}, text)) });

async function fetchOverview() {
  const mark = stateMark(), fresh = await ask("overview");
  if (fresh.map_version !== overview?.map_version) {
    loadFabric(await ask("map"));
    recolour();
  }
  [overview, overviewMark] = [fresh, mark];
}

async function makeView(address, isTimely) {
  const view = VIEWS.get(address.view);
  try {
    if (overview === null || isTimely || overviewMark !== stateMark()) await fetchOverview();
    return view ? await view({ ...address, findings: overview.findings }) : failure("The page has no such view.");
  } catch (error) {
    if (error instanceof NeedsToken) return { title: "Sign in", above: signInForm("This view needs") };
    if (error instanceof Refusal) return failure(error.message);
    // What is shown stays, under the notice that it is out of date.
    return address.path === shownPath && document.body.classList.contains("old") ? null :
      failure(`The member has given no answer: ${error.message}`);
  }
}

function showTabs({ view }) {
  fill("tabs", Object.entries({ ...TABS, session: isSignedIn() ? "Sign out" : "Sign in" }).map(([name, text]) =>
    html("a", { href: addressOf([name]), "aria-current": [view, `${view}s`].includes(name) && "page" }, text)));
}

function show(address, { title, above, below, map }) {
  const isNew = address.path !== shownPath, hadMap = !byId("fabric").hidden;
  if (isNew) ["above", "below"].forEach((id) => fill(id));
  document.title = title ? `${title} · qsm` : "qsm";
  showTabs(address);
  fill("above", above);
  fill("below", below);
  byId("fabric").hidden = !map;
  byId("colour").value = address.params.get("colour") ?? "";
  if (map) markOnMap(map);
  if (map && !hadMap) recolour();
  if (isNew && shownPath !== null) {
    scrollTo(0, 0);
    if (!byId("finder").contains(document.activeElement)) byId("main").focus({ preventScroll: true });
  }
  shownPath = address.path;
}

let lastHash = null;

const refresh = repeat(async (isLatest) => {
  const address = here(), isTimely = location.hash === lastHash; // A new address needs no new findings.
  lastHash = location.hash;
  const view = await makeView(address, isTimely);
  if (view && isLatest()) show(address, view);
}, REFRESH_MS, stateMark);

const recolour = repeat(async (isLatest) => {
  if (byId("fabric").hidden) return;
  let paint = { links: new Map(), nodes: new Map(), legend: null };
  try {
    paint = await colourBy(here().params.get("colour"));
  } catch (error) {
    paint.legend = error instanceof NeedsToken ? link(["session"], "Sign in to see the tenants") : `No colours: ${error.message}`;
  }
  if (!isLatest()) return;
  paintMap(paint);
  fill("legend", paint.legend);
}, REFRESH_MS, stateMark);

function refreshAll() {
  takePulse();
  refresh();
  recolour();
}

document.addEventListener("input", ({ target }) => {
  const { dataset, value } = /** @type {HTMLInputElement} */ (target);
  if (!dataset.param) return;
  setParam(dataset.param, value);
  clearTimeout(typing);
  // One question at a time, so that typing does not queue up searches of a long audit trail.
  const mine = typing = setTimeout(() => {
    filtering = filtering.finally(() => mine === typing && refresh());
  }, TYPING_MS);
  if (dataset.param === "colour") recolour();
});
addEventListener("hashchange", () => {
  shownPath &&= `${shownPath}?`; // Its fields, too, are to be made anew.
  refreshAll();
});
addEventListener("verdict", () => overview && refresh());
watchSession(refreshAll);
showTabs(here());
refreshAll();
