// Signs in, keeps the page up to date, and handles the keyboard.

import { drawAgents } from "./agents.js";
import { SignedOut, ask, session } from "./api.js";
import { drawBlind, loadBlind, showBlind } from "./blind.js";
import { byId, draw, element as el, fill, toast } from "./dom.js";
import { erase } from "./erase.js";
import { closeIncident, drawIncident } from "./incident.js";
import { drawQueue } from "./queue.js";
import { FILTERS, changed, dropSelection, isSelectable, keyOf, loadListing, selectAll, setQuery, state, step, stepCause, toggle } from "./state.js";
import { decide } from "./verdict.js";
import * as words from "./words.js";

const POLL_MS = 1000;
const POLLS_BETWEEN_RELOADS = 15;
const TYPING_MS = 200;
const VIEWS = { waiting: "Waiting", released: "Already out", repairing: "In repair", closed: "Closed" };
const KEYS = {
  j: () => step(1),
  k: () => step(-1),
  "]": sparingSelection(() => stepCause(1)),
  "[": sparingSelection(() => stepCause(-1)),
  x: () => state.listing.rows.some((row) => isSelectable(row) && keyOf(row) === state.current) && toggle(state.current),
  s: sparingSelection(selectAll),
  a: () => decide("approve"),
  t: () => decide("twin"),
  e: () => decide("edit"),
  r: () => decide("reject"),
  "/": sparingSelection(() => byId("search").select()),
  "?": () => byId("help").showModal(),
  Escape: closeIncident,
};
let polls = 0;
let pollTimer, typingTimer;

function sparingSelection(action) {
  return () => (state.selected.size ? toast("That would lose your selection. Decide it or clear it first.") : action());
}

function drawPage() {
  fill(byId("trouble"), state.trouble || state.status?.problem);
  if (!state.listing || !state.status) return;
  const { counts, reviewer, findings, circuits } = state.status;
  document.title = `${counts.waiting ? `(${words.number(counts.waiting)}) ` : ""}biasbreaker console`;
  fill(byId("reviewer"), reviewer);
  byId("sign-out").hidden = !session.token;
  byId("queue").hidden = Boolean(state.sheet);
  for (const sheet of ["agents", "blind"]) byId(sheet).hidden = state.sheet !== sheet;
  if (document.activeElement !== byId("search")) byId("search").value = state.query.search ?? "";
  const current = state.sheet ?? (state.listing.searches_all ? null : state.query.view);
  const tab = (name, label, count, onclick) =>
    el("button", { "data-focus": name, "aria-current": name === current && "page", onclick }, label, count != null && [" ", el("span", { class: "count" }, words.number(count))]);
  draw(byId("views"), [counts, current, findings.length + circuits.length], () => [
    Object.entries(VIEWS)
      .filter(([view]) => counts[view] || view === current || view === "waiting" || view === "closed")
      .map(([view, label]) => tab(view, label, counts[view], () => showView(view))),
    tab("agents", "Findings", findings.length + circuits.length, () => changed(Object.assign(state, { sheet: "agents" }))),
    tab("blind", "Blind runs", null, showBlind),
  ]);
  drawQueue();
  drawIncident();
  drawAgents();
  drawBlind();
}

function showView(view) {
  byId("order").value = view === "closed" ? "newest" : "oldest";
  state.query.order = byId("order").value;
  return setQuery({ view, cause: null, search: "" });
}

async function poll() {
  clearTimeout(pollTimer);
  try {
    const before = state.status?.revision;
    state.status = await ask("status", { viewing: state.current && !document.hidden ? JSON.parse(state.current) : null });
    byId("sign-in").hidden = true;
    byId("app").hidden = false;
    // An erasure changes no incident, so what is on the screen is read again now and then.
    const afresh = ++polls % POLLS_BETWEEN_RELOADS === 0 && !document.hidden;
    if (state.status.revision !== before || state.trouble || afresh) await loadListing(afresh);
    state.trouble = "";
  } catch (error) {
    if (error instanceof SignedOut) return askForToken(session.token ? error.message : "");
    byId("app").hidden = !byId("sign-in").hidden;
    state.trouble = `${error.message} What you see may be out of date.`;
  }
  changed();
  clearTimeout(pollTimer);
  pollTimer = setTimeout(poll, POLL_MS);
}

function askForToken(problem) {
  session.token = null;
  byId("verdict").close();
  byId("erase").close();
  byId("app").hidden = true;
  byId("sign-in").hidden = false;
  fill(byId("sign-in-problem"), problem);
  byId("token").focus();
}

/** The part after # never reaches a server or its logs, and is taken out of the address bar at once. */
function followLink() {
  const given = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  if (given.has("token")) session.token = given.get("token");
  for (const name of [...Object.keys(FILTERS), "search"]) if (given.has(name)) state.query[name] = given.get(name);
  Object.assign(state, { status: null, listing: null, current: null, selected: new Set(), dropped: null });
  poll();
}

function onKey(event) {
  if (event.metaKey || event.ctrlKey !== event.altKey || !state.listing || byId("app").hidden || document.querySelector("dialog[open]")) return;
  if (event.target === byId("search") && event.key === "Enter") return event.target.blur();
  if (event.target.matches("input:not([type=checkbox]), select, textarea") || !Object.hasOwn(KEYS, event.key)) return;
  if (state.sheet && event.key !== "?") return;
  event.preventDefault();
  KEYS[event.key]();
}

document.addEventListener("state", drawPage);
document.addEventListener("keydown", onKey);
addEventListener("hashchange", followLink);
addEventListener("unhandledrejection", (event) => toast(event.reason.message));
byId("sign-in").onsubmit = (event) => {
  event.preventDefault();
  session.token = byId("token").value.trim().split("#token=").at(-1);
  byId("token").value = "";
  poll();
};
byId("sign-out").onclick = () => {
  session.token = null;
  location.reload();
};
byId("search").oninput = ({ target: { value } }) => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(() => setQuery({ search: value, cause: null }), TYPING_MS);
};
byId("order").onchange = (event) => setQuery({ order: event.target.value });
byId("select-all").onchange = () => (state.selected.size ? dropSelection() : selectAll());
byId("erase-button").onclick = () => erase();
byId("blind-form").onsubmit = (event) => {
  event.preventDefault();
  loadBlind({ search: byId("blind-search").value });
};
document.addEventListener("erased", () => Promise.all([loadListing(true), state.sheet === "blind" && loadBlind()]));
byId("help-button").onclick = KEYS["?"];
followLink();
