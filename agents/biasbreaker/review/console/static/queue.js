// The filters, the groups and the list.

import { byId, draw, element as el, fill } from "./dom.js";
import { FILTERS, PAGE, dropSelection, isSelectable, keyOf, restoreSelection, setQuery, show, state, toggle } from "./state.js";
import { actionButtons } from "./verdict.js";
import * as words from "./words.js";

const AGES = { "": "Any time", 3600: "Last hour", 86400: "Last day", 604800: "Last week" };
const EMPTY = {
  waiting: "Nobody is waiting for a review.",
  released: "No answer that went out unchecked is waiting to be acknowledged.",
  repairing: "No answer is being repaired.",
  closed: "No incident has been closed yet.",
};
let scrolledTo;

export function drawQueue() {
  const { listing, query, selected } = state;
  byId("queue").classList.toggle("reading", state.reading && Boolean(state.current));
  byId("queue").classList.toggle("selecting", selected.size > 0);
  drawFilters(listing.choices, query);
  draw(byId("causes"), [listing.causes, query.cause], () => causes(listing, query));
  drawRows(listing, query);
  draw(byId("pages"), [listing.offset, listing.total], () => pages(listing, (offset) => setQuery({ offset })));
  const all = byId("select-all");
  all.checked = selected.size > 0 && selected.size >= listing.waiting;
  all.indeterminate = selected.size > 0 && !all.checked;
  all.hidden = !listing.waiting && !selected.size;
  const total = words.counted(listing.total, "incident");
  fill(byId("selected"), selected.size ? `${words.number(selected.size)} selected` : all.hidden ? total : `Select all ${words.number(listing.waiting)}`);
  draw(byId("bulk"), [selected.size > 0, query.view, state.dropped?.keys.size], () => bulk(selected, query));
}

function bulk(selected, query) {
  const button = (text, onclick) => el("button", { class: "quiet", "data-focus": "selection", onclick }, text);
  if (selected.size) return [actionButtons({ released: query.view === "released", many: true }), button("Clear", dropSelection)];
  return state.dropped && button(`Restore the selection of ${words.number(state.dropped.keys.size)}`, restoreSelection);
}

function drawFilters(choices, query) {
  const active = [...Object.keys(FILTERS), "within"].filter((name) => query[name]);
  fill(byId("filter-count"), active.length && `(${active.length} on)`);
  const select = (name, label, options) =>
    el("label", {}, label,
      el("select", { "data-focus": name, onchange: (event) => setQuery({ [name]: event.target.value || null, cause: null }) },
        options.map(([value, text]) => el("option", { value, selected: value === (query[name] ?? "") }, text))));
  draw(byId("filters"), [choices, active.map((name) => [name, query[name]])], () => [
    Object.entries(FILTERS).map(([name, label]) => {
      const values = [...new Set([...choices[name], query[name]])].filter((value) => value);
      return values.length > 0 && select(name, label, [["", "Any"], ...values.map((value) => [value, value])]);
    }),
    select("within", "Held", Object.entries(AGES).sort(([a], [b]) => a - b)),
  ]);
}

function causes({ causes, matching, more_causes }, query) {
  const entry = (id, title, count, ...lines) =>
    el("li", {},
      el("button", { "data-focus": id ?? "all", "aria-current": id === (query.cause ?? null) && "true", onclick: () => setQuery({ cause: id }) },
        el("b", {}, title), el("span", { class: "count" }, words.number(count)), lines.map((line) => line && el("small", {}, line))));
  return [
    entry(null, "All", matching),
    causes.map((cause) =>
      entry(cause.id, words.swaps(cause.swaps), cause.count, [words.agent(cause), cause.graph, cause.segment].filter((part) => part).join(" · "),
        cause.harmed != null && (cause.harmed ? "the twin fared better" : "the twin fared worse"))),
    more_causes > 0 && el("li", { class: "soft" }, `Filter to see ${words.counted(more_causes, "smaller group")}.`),
  ];
}

function drawRows({ rows }, query) {
  const entries = rows.map((row) => {
    const key = keyOf(row);
    const viewer = state.status.viewers.find((one) => JSON.stringify(one.key) === key)?.name;
    return { row, key, viewer, selectable: isSelectable(row), age: words.age(row.opened), change: state.changes.get(key), current: key === state.current, selected: state.selected.has(key) };
  });
  const narrowed = [...Object.keys(FILTERS), "within"].some((name) => query[name]);
  const nothing = query.search ? "No incident has that case or run." : narrowed ? "No incident matches these filters." : EMPTY[query.view];
  draw(byId("rows"), [entries, nothing], () => (rows.length ? entries.map(line) : el("li", { class: "empty" }, nothing)));
  if (scrolledTo !== state.current) byId("rows").querySelector(".current")?.scrollIntoView({ block: "nearest" });
  scrolledTo = state.current;
}

function line({ row, key, viewer, selectable, age, change, current, selected }) {
  const name = row.case ?? row.run_id;
  const waits = row.outcome === "escalated";
  return el("li", { class: current ? "row current" : "row" },
    el("label", {}, selectable && el("input", { type: "checkbox", checked: selected, "aria-label": `Select ${name}`, "data-focus": `select ${key}`, onchange: () => toggle(key) })),
    el("button", { "data-focus": key, "aria-current": current && "true", onclick: () => open(key) },
      el("b", {}, name),
      !waits ? el("span", { class: "tag" }, words.outcome(row)) : viewer ? el("span", { class: "tag warn" }, `${viewer} has it open`) : el("small", {}, age),
      el("span", {}, summary(change)),
      el("small", {}, row.by ?? (waits && state.listing.searches_all ? (row.released ? "already out" : "held") : row.node))));
}

function open(key) {
  show(key, true);
  // On a phone the list has given way to the incident.
  if (!byId("list").offsetParent) byId("incident").focus();
}

function summary(change) {
  if (!change) return "…";
  if (!change.own && !change.twin) return el("span", { class: "soft" }, change.pattern);
  return [change.path && el("span", { class: "soft" }, `${change.path} `), change.own, el("span", { class: "soft" }, " · twin "), change.twin];
}

export function pages({ offset, total }, turnTo) {
  const turn = (text, to, disabled) => el("button", { class: "quiet", disabled, "data-focus": text, onclick: () => turnTo(to) }, text);
  return total > PAGE && [
    turn("Previous", Math.max(0, offset - PAGE), offset === 0),
    el("small", {}, `${words.number(offset + 1)}–${words.number(Math.min(total, offset + PAGE))} of ${words.number(total)}`),
    turn("Next", offset + PAGE, offset + PAGE >= total),
  ];
}
