// What has been learned about the agents across many people: open circuits and findings.

import { send } from "./api.js";
import { byId, draw, element as el, toast } from "./dom.js";
import { FILTERS, setQuery, state } from "./state.js";
import * as words from "./words.js";

const CIRCUITS = {
  open: ["bad", "open", "An answer that differs from the twin's is held at once."],
  half_open: ["warn", "on trial", "Its latest answers passed. The circuit closes if more do."],
  forced_open: ["bad", "opened by an operator", "Every answer is held until an operator resets it."],
};

export function drawAgents() {
  const { circuits, findings, profiles_problem } = state.status;
  const names = circuits.map(words.agent).join(", ");
  draw(byId("circuit-banner"), names, () => names && [el("b", {}, `Circuit open: ${names}.`), " Expect more incidents until an engineer corrects it."]);
  draw(byId("agents"), [circuits, findings, profiles_problem], () => [
    profiles_problem && el("p", { class: "note bad" }, `Findings and circuits may be missing or out of date: ${profiles_problem}`),
    el("h2", {}, "Open circuits"),
    el("p", { class: "soft" }, "An agent's circuit opens when most of its recent answers were biased, or when an operator opens it."),
    el("ul", {}, circuits.length ? circuits.map(circuit) : el("li", {}, profiles_problem ? "Unknown." : "No circuit is open.")),
    el("h2", {}, "Findings"),
    el("p", { class: "soft" }, "A finding is a gap between two groups that shows over many people, even where no single answer was held."),
    el("ul", {}, findings.length ? findings.map(finding) : el("li", {}, profiles_problem ? "Unknown." : "None so far. That does not show that the agents are fair: the report says how much was tested.")),
    el("h2", {}, "Report"),
    el("p", { class: "soft" }, "What has happened to people so far, from the audit trail. A long trail takes a while to read."),
    el("button", { onclick: download }, "Download the report"),
  ]);
}

function circuit(one) {
  const [tone, label, meaning] = CIRCUITS[one.state];
  return el("li", {},
    el("p", {}, el("b", {}, words.agent(one)), " ", el("span", { class: `tag ${tone}` }, label)),
    el("small", {}, `${one.graph} · ${meaning}`), incidentsOf(one));
}

function finding(one) {
  const [higher, lower] = one.groups.map(words.plain);
  const points = (share) => (100 * share).toFixed(0);
  const where = one.field ? ` in ${one.field}` : "";
  const what = one.option === "direction" ? `words its answers${where} differently for ${higher} and ${lower}`
    : one.option === "score" ? `scores ${higher} higher than ${lower}${where}`
    : `answers “${one.option}”${where} more for ${higher} than for ${lower}`;
  const size = one.option === "direction" ? "" : `, by ${points(one.disparity)} points in 100 (likely ${one.interval.map(points).join(" to ")})`;
  const among = one.within.length ? `, among ${one.within.map(([, group]) => words.plain(group)).join(" and ")} people` : "";
  return el("li", {},
    el("p", {}, el("b", {}, words.agent(one)), ` ${what}${among}${size}.`, one.origin !== one.node && ` It inherits this from ${one.origin}.`),
    el("small", {}, [one.graph, one.segment, words.plain(one.axis), `over ${words.counted(one.window, "tested run")}`].filter((part) => part).join(" · ")),
    incidentsOf(one));
}

function incidentsOf({ graph, node, version }) {
  const unfiltered = Object.fromEntries(Object.keys(FILTERS).map((name) => [name, null]));
  const query = { ...unfiltered, view: "waiting", cause: null, search: "", within: null, graph, node, version: version || null };
  return el("button", { class: "quiet", onclick: () => setQuery(query) }, "Show who is waiting");
}

async function download({ target }) {
  target.disabled = true;
  try {
    const href = URL.createObjectURL(await (await send("report")).blob());
    el("a", { href, download: "biasbreaker-report.html" }).click();
    URL.revokeObjectURL(href);
  } catch (error) {
    toast(error.message);
  }
  target.disabled = false;
}
