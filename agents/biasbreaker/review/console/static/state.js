// What the reviewer is looking at, and loading it. An incident's key is the JSON of [run id, output id].

import { ask } from "./api.js";

// The server writes this module, from its own list of filters.
import { FILTERS } from "./filters.js";

export { FILTERS };
export const PAGE = 50;
export const NO_FILTERS = {
  ...Object.fromEntries(Object.keys(FILTERS).map((name) => [name, null])),
  view: "waiting", cause: null, search: "", within: null,
};

export const state = {
  query: { view: "waiting", order: "oldest", offset: 0 },
  sheet: null, // "agents" or "blind", in place of the queue.
  status: null,
  listing: null,
  changes: new Map(),
  current: null,
  incident: null,
  reading: false,
  selected: new Set(),
  dropped: null, // The last selection that was cleared, with its query.
  trouble: "",
};

export const keyOf = (row) => JSON.stringify([row.run_id, row.output_id]);
export const pairs = (keys) => keys.map((key) => JSON.parse(key));
export const changed = () => document.dispatchEvent(new Event("state"));

// Only the latest request of each kind may draw, whatever order the answers come in.
const latest = { listing: 0, incident: 0 };

export async function loadListing(afresh = false) {
  const turn = ++latest.listing;
  const listing = await ask("incidents", { ...state.query, limit: PAGE });
  if (turn !== latest.listing) return;
  if (state.query.cause && !listing.causes.some((cause) => cause.id === state.query.cause)) {
    return setQuery({ cause: null });
  }
  state.query.offset = listing.offset;
  state.listing = listing;
  if (!state.current && listing.rows.length) state.current = keyOf(listing.rows[0]);
  changed();
  await Promise.all([loadIncident(), loadChanges(listing.rows.map(keyOf), afresh)]);
}

async function loadChanges(keys, afresh) {
  const unknown = keys.filter((key) => afresh || !state.changes.has(key));
  const found = unknown.length ? await ask("changes", { keys: pairs(unknown) }) : [];
  unknown.forEach((key, at) => state.changes.set(key, found[at]));
  changed();
}

export async function loadIncident() {
  const turn = ++latest.incident;
  const incident = state.current && (await ask("incident", { key: JSON.parse(state.current) }));
  if (turn !== latest.incident) return;
  state.incident = incident;
  changed();
}

/** A new choice of incidents drops the selection, so that nothing out of sight is decided. */
export function setQuery(given) {
  if (!("offset" in given || "order" in given)) dropSelection();
  Object.assign(state.query, { offset: 0 }, given);
  Object.assign(state, { current: null, sheet: null, reading: false, changes: new Map() });
  return loadListing();
}

export function show(key, reading = state.reading) {
  Object.assign(state, { current: key, reading });
  changed();
  return loadIncident();
}

export async function step(by) {
  const { rows, offset, total } = state.listing;
  const next = rows.findIndex((row) => keyOf(row) === state.current) + by;
  if (rows[next]) return show(keyOf(rows[next]));
  if (by > 0 && offset + PAGE < total) return setQuery({ offset: offset + PAGE });
  if (by < 0 && offset > 0) {
    await setQuery({ offset: Math.max(0, offset - PAGE) });
    return show(keyOf(state.listing.rows.at(-1)));
  }
}

export function stepCause(by) {
  const ids = [null, ...state.listing.causes.map((cause) => cause.id)];
  const next = ids[ids.indexOf(state.query.cause ?? null) + by];
  if (next !== undefined) return setQuery({ cause: next });
}

/** A search finds both held answers and those that are out, and one verdict must not take both. */
export const isSelectable = (row) => row.outcome === "escalated" && row.released === (state.query.view === "released");

export function dropSelection() {
  if (state.selected.size) state.dropped = { keys: state.selected, query: { ...state.query } };
  state.selected = new Set();
  changed();
}

export function restoreSelection() {
  const { keys, query } = state.dropped;
  Object.assign(state, { query, selected: keys, dropped: null, current: null });
  return loadListing();
}

export function toggle(key) {
  if (!state.selected.delete(key)) state.selected.add(key);
  changed();
}

/** Takes the incidents that match at this moment. One that arrives later is not decided unseen. */
export async function selectAll() {
  const turn = JSON.stringify(state.query);
  const keys = await ask("keys", state.query);
  if (turn === JSON.stringify(state.query)) state.selected = new Set(keys.map((pair) => JSON.stringify(pair)));
  changed();
}

/** Moves on to the first incident after those that were decided. */
export function moveOn(decided) {
  const gone = new Set(decided);
  state.dropped = null;
  for (const key of gone) state.selected.delete(key);
  if (gone.has(state.current)) {
    const keys = state.listing.rows.map(keyOf);
    state.current = keys.slice(keys.indexOf(state.current) + 1).find((key) => !gone.has(key)) ?? null;
  }
  return loadListing();
}
