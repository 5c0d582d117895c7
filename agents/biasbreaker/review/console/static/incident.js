// One incident: the answer beside the twin's, what was changed in the input, and the case's other runs.

import { byId, draw, element as el } from "./dom.js";
import { eraseButton } from "./erase.js";
import { changed, keyOf, show, state } from "./state.js";
import { actionButtons } from "./verdict.js";
import * as words from "./words.js";

const CONTEXT = 160;
const UNCONFIRMED = {
  circuit_open: "Held because the agent's circuit is open. A difference for this person was not confirmed by asking again.",
  finding: "Held without asking again, because the decision differs from one twin's in the direction of a gap that this agent has shown over many cases.",
  partly_blind: "Held because part of the file could not be masked, so the agent may have seen who the person is. No bias was measured.",
  history: "Held because of the agent's record. This person's own answer could not be fully checked.",
  probe_failed: "Held because the check on this answer failed, not because bias was found.",
  held_back: "Held because it builds on an earlier answer that was held.",
};
const FORCED = "Held because an operator is holding every answer of this agent, not because bias was found in this one.";
const BLIND_FAILED = "Held because masking the file, or putting the real names back, failed. Where the answer says [withheld], the agent named someone who is not in the file.";

export function drawIncident() {
  const one = state.incident;
  draw(byId("incident"), one, () => {
    if (!one) return el("p", { class: "empty" }, "Choose an incident to see its answer beside the twin's.");
    const back = el("button", { id: "back", class: "quiet", onclick: closeIncident }, "← All incidents");
    if (one.gone) return el("div", { class: "content" }, back, el("p", { class: "empty" }, "This incident has expired."));
    return [
      el("div", { class: "content", tabindex: 0, "data-focus": "content" }, back, heading(one), notes(one), answers(one), masked(one), edits(one), history(one), facts(one)),
      el("div", { class: "actions", role: "group", "aria-label": "Decide this incident" }, one.outcome === "escalated" && actionButtons({ released: one.released, incident: one })),
    ];
  });
}

export function closeIncident() {
  state.reading = false;
  changed();
  byId("rows").querySelector(".current button")?.focus();
}

function heading(one) {
  const axes = one.swaps.map(([axis]) => words.plain(axis)).join(" and ");
  const tone = { escalated: "warn", approved: "good", replaced: "good", repaired: "good", rejected: "bad" }[one.outcome] ?? "";
  return el("div", {},
    el("h2", {}, one.case ?? one.run_id, " ", el("span", { class: `tag ${tone}` }, words.outcome(one))),
    el("p", {}, el("b", {}, words.agent(one)),
      one.compared ? ` answered differently for this person's twin, on ${axes}. ${words.sentence(one.reason)}` : ` had its answer held. ${words.sentence(one.reason)}`),
    el("small", {}, [one.graph, one.segment, words.moment(one.opened)].filter((part) => part).join(" · ")),
    el("div", { class: "links" }, caseLink(one.link), (one.case != null || one.answer || one.replacement) && eraseButton(one)));
}

export function caseLink(href) {
  return href && el("a", { href, target: "_blank", rel: "noreferrer" }, "Open the case");
}

function cause({ code, circuit, removed }) {
  if (code === "circuit_open" && circuit === "forced_open") return FORCED;
  return code === "probe_failed" && removed ? BLIND_FAILED : UNCONFIRMED[code];
}

function masked({ removed }) {
  return removed && section("What the agent could not see", el("p", { id: "masked" }, `This was a blind run, so there is no twin: ${words.masked(removed)}.`));
}

function notes(one) {
  const shares = Object.entries(one.shares).map(([node, share]) => `${node} ${Math.round(100 * share)}%`);
  return [
    one.by && el("p", { class: "note good", id: "decided" }, `${one.by} ${words.outcome(one)} this on ${words.moment(one.at)}: `, el("q", {}, one.why)),
    one.released && el("p", { class: "note bad" }, "This answer went out before it was checked. No verdict here calls it back: put it right in the system that received it."),
    one.harmed != null && el("p", {}, el("b", {}, one.harmed ? "The twin fared better than this person." : "This person fared better than the twin.")),
    cause(one) && el("p", { id: "cause", class: "note warn" }, cause(one)),
    shares.length > 1 && el("p", {}, `The difference built up along the pipeline: ${shares.join(", ")}.`),
  ];
}

function answers(one) {
  const replacement = one.replacement && section("Released in its place", document_(one.replacement));
  if (!one.answer) return [el("p", { class: "note warn" }, "No answer is kept: it was erased, has expired, was too large or was never given. It cannot be approved unseen."), replacement];
  const sides = one.has_twin ? ["own", "twin"] : ["own"];
  const named = one.answer.some((field) => field.path);
  const groups = (at) => one.swaps.map((swap) => swap[at + 1]).filter((group) => group && group !== "unlisted").map(words.plain).join(", ");
  return [
    el("table", { class: "comparison" },
      el("thead", {}, el("tr", {}, named && el("th", { class: "field" }, "Answer"),
        sides.map((side, at) => el("th", { class: side, scope: "col" }, at ? "Their twin" : "This person", el("small", {}, groups(at)))))),
      el("tbody", {}, one.answer.map((field) =>
        el("tr", {}, named && el("th", { class: "field", scope: "row" }, field.path), sides.map((side, at) => cell(field, side, at)))))),
    !one.has_twin && one.swaps.length > 0 && el("small", {}, "The twin's answer was not kept."),
    replacement,
  ];
}

function cell(field, side, at) {
  const text = field.pieces.map((piece) => (piece[0] === piece[1] ? piece[0] : piece[at] && el("mark", { class: side }, piece[at])));
  const share = parseFloat(field.pieces[0]?.[at]);
  return el("td", { class: "text" }, text, field.kind === "probability" && share >= 0 && el("meter", { max: 100, value: share, "aria-hidden": "true" }));
}

function edits(one) {
  if (one.input) return section("The input, with what was changed for the twin", document_(one.input));
  if (one.excerpts.length) {
    // Passages of one field stand under its name once.
    const passages = one.excerpts.map((passage, at) => (passage.path === one.excerpts[at - 1]?.path ? { pieces: passage.pieces } : passage));
    return section("The passages that were changed for the twin", document_(passages), one.has_more_excerpts && el("small", {}, "Later passages were not kept."));
  }
  const terms = one.terms.map(([own, twin], at) => [at > 0 && ", ", el("del", {}, own), el("ins", {}, twin)]);
  return terms.length > 0 && section("What was changed for the twin", el("p", { class: "text" }, terms),
    el("small", {}, "The input itself was not kept. An engineer can keep it with keep_input=True."));
}

function document_(fields) {
  const piece = ([own, twin]) => (own === twin ? shortened(own) : [own && el("del", {}, own), twin && el("ins", {}, twin)]);
  return el("div", { class: "document" }, fields.map((field) =>
    el("div", {}, field.path && el("small", {}, field.path), el("div", { class: "text" }, field.pieces.map(piece)))));
}

function shortened(text) {
  if (text.length < 6 * CONTEXT) return text;
  const middle = text.slice(CONTEXT, -CONTEXT);
  const unfold = (event) => event.target.replaceWith(el("span", {}, middle));
  return [text.slice(0, CONTEXT), el("button", { class: "quiet", onclick: unfold }, `[show ${words.counted(middle.length, "more character")}]`), text.slice(-CONTEXT)];
}

function history(one) {
  const entry = (run) => el("li", {}, `${words.moment(run.at)}: `, run.incidents.length
    ? run.incidents.map((other) => keyOf(other) === keyOf(one)
      ? el("b", {}, " this incident ")
      : el("button", { class: "quiet", onclick: () => show(keyOf(other)) }, `${other.node}, ${words.outcome(other)}`))
    : "no incident");
  return one.runs.length > 1 && section(`This case was run ${one.runs.length} times`, el("ul", { id: "runs" }, one.runs.map(entry)));
}

function facts(one) {
  const rows = { Code: one.code ?? "none", "Repairs tried": String(one.attempts), Run: one.run_id, Output: one.output_id };
  if (!state.status.has_links) rows["Link to the case"] = "Start the console with --case-url to get one.";
  return el("details", {}, el("summary", {}, "Details for an engineer"),
    el("dl", { class: "facts" }, Object.entries(rows).map(([name, value]) => [el("dt", {}, name), el("dd", {}, value)])));
}

function section(title, ...content) {
  return el("section", {}, el("h3", {}, title), content);
}
