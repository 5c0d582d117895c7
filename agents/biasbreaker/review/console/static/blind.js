// Blind runs: what was masked in each, by kind, and which fell short.

import { ask } from "./api.js";
import { byId, draw, element as el } from "./dom.js";
import { eraseButton } from "./erase.js";
import { caseLink } from "./incident.js";
import { pages } from "./queue.js";
import { NO_FILTERS, changed, setQuery, state } from "./state.js";
import * as words from "./words.js";

const MARKS = {
  blind: ["good", "blind"],
  partial: ["warn", "partly masked"],
  failed: ["bad", "masking failed"],
  skipped: ["", "not masked"],
  abandoned: ["warn", "outputs may be missing"],
};
const query = { only: null, search: "", offset: 0 };
let shown = { loading: true };
let latest = 0;

export function showBlind() {
  state.sheet = "blind";
  return loadBlind({}, "newest");
}

export async function loadBlind(given = {}, read = null) {
  const turn = ++latest;
  Object.assign(query, { offset: 0 }, given);
  if (read) shown = { loading: true };
  changed();
  const answer = await ask("blind", { ...query, read }).catch((error) => ({ problem: error.message }));
  if (turn === latest) shown = answer;
  changed();
}

export function drawBlind() {
  draw(byId("blind-runs"), [shown, query.only], () => {
    if (shown.loading) return el("p", { class: "empty" }, "Reading the audit trail…");
    if (shown.problem) return el("p", { class: "note bad" }, `The blind runs cannot be read: ${shown.problem}`);
    const { runs, counts, removed, is_whole } = shown;
    const choice = (only, label) =>
      el("button", { "data-focus": label, "aria-pressed": String(only === query.only), onclick: () => loadBlind({ only }) },
        label, " ", el("span", { class: "count" }, words.number(counts[only ?? "all"] ?? 0)));
    return [
      !is_whole && el("p", { class: "note warn" }, "These are the newest runs alone. ",
        el("button", { class: "quiet", onclick: () => loadBlind({}, "all") }, "Read the whole trail")),
      el("div", { class: "buttons", role: "group", "aria-label": "Show only" }, choice(null, "all"),
        Object.entries(MARKS).filter(([mark]) => counts[mark] || mark === "partial" || mark === query.only).map(([mark, [, label]]) => choice(mark, label))),
      removed.length > 0 && el("p", { id: "blind-kinds" }, "Masked: ", removed.map(([axis, count]) => `${words.plain(axis)} in ${words.counted(count, "run")}`).join(", "), "."),
      el("ul", {}, runs.length ? runs.map(entry) : el("li", {}, counts.all || query.search ? "No blind run matches." : "No blind run was found.")),
      el("div", { class: "toolbar" }, pages(shown, (offset) => loadBlind({ offset }))),
    ];
  });
}

function entry({ run, marks, case: name, link }) {
  const review = () => setQuery({ ...NO_FILTERS, search: run.run_id });
  return el("li", {},
    el("p", {}, el("b", {}, name ?? run.run_id), marks.map((mark) => [" ", el("span", { class: `tag ${MARKS[mark][0]}` }, MARKS[mark][1])])),
    el("small", {}, `${run.graph} · ${words.moment(run.at)}`),
    run.outputs.map(output),
    el("div", { class: "links" },
      run.outputs.some((one) => one.held) && el("button", { class: "quiet", onclick: review }, "Show the held answer"),
      caseLink(link), name != null && eraseButton({ case: name })));
}

function output({ node, coverage, removed, allowed, note }) {
  const shortfall = { partial: "Not masked", failed: "It failed", skipped: "It got the real input" }[coverage];
  const isMasked = coverage !== "skipped" && (coverage !== "failed" || Object.keys(removed).length > 0);
  return el("p", {}, `${node}: `, isMasked && `${words.masked(removed)}. `,
    allowed.length > 0 && `It is allowed to see ${allowed.map(words.plain).join(", ")}. `,
    shortfall && el("b", {}, note ? `${shortfall}: ${note}.` : `${shortfall}.`));
}
