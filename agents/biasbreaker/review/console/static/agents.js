// What has been learned about the agents across many people: open circuits and findings.

import { send } from "./api.js";
import { byId, draw, element as el, toast } from "./dom.js";
import { NO_FILTERS, changed, setQuery, state } from "./state.js";
import * as words from "./words.js";

const CIRCUITS = {
  open: ["bad", "open", "An answer that differs from the twin's in the known way is held at once."],
  half_open: ["warn", "on trial", "Its latest answers passed."],
  forced_open: ["bad", "opened by an operator", "Every answer is held."],
};

export function drawAgents() {
  const { circuits, findings, profiles_problem } = state.status;
  const names = circuits.map(words.agent).join(", ");
  const advice = circuits.length === 1 ? mending(circuits[0]) : "";
  const more = () => el("button", { class: "quiet", onclick: () => changed(Object.assign(state, { sheet: "agents" })) }, "What closes it");
  draw(byId("circuit-banner"), [names, advice], () => names && [el("b", {}, `Circuit open: ${names}.`), ` ${advice} `, more()]);
  draw(byId("agents"), [circuits, findings, profiles_problem], () => [
    profiles_problem && el("p", { class: "note bad" }, `Findings and circuits may be missing or out of date: ${profiles_problem}`),
    el("h2", {}, "Open circuits"),
    el("p", { class: "soft" }, "An agent's circuit opens when most of its recent answers were biased, when a finding stands, or when an operator opens it."),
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
    el("small", {}, `${one.graph} · ${meaning}`), el("p", {}, mending(one)), el("p", {}, closing(one)), incidentsOf(one));
}

function mending({ mend, axes }) {
  return axes.length ? `Mend ${mend.join(" and ")}, whose answers depend on ${axes.map(words.plain).join(" and ")}.` : "";
}

function closing(one) {
  if (one.state === "forced_open") return ["It closes when an operator runs ", el("code", {}, "biasbreaker circuit reset"), " for this agent. The audit trail has who opened it, and why."];
  const conditions = [
    one.breached > one.closes_at && `at most ${one.closes_at} of its last ${one.window} checks show a difference (now ${one.breached})`,
    one.has_finding && "its finding has lapsed",
  ].filter((condition) => condition);
  return `It closes once ${conditions.join(" and ") || "its next check passes"}. After the mend, give ${one.node} a new version, which starts with a closed circuit.`;
}

function finding(one) {
  const [higher, lower] = one.groups.map(words.plain);
  const points = (share) => (100 * share).toFixed(0);
  const where = one.field && one.field !== one.option ? ` in ${one.field}` : "";
  const what = one.option === "direction" ? `words its answers${where} differently for ${higher} and ${lower}`
    : one.field === "(route)" ? `is reached more often for ${higher} than for ${lower}`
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
  const query = { ...NO_FILTERS, graph, node, version: version || null };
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
