// The dialog in which one incident, or many, are decided.

import { ask, batches } from "./api.js";
import { byId, element as el, fill, toast } from "./dom.js";
import { keyOf, moveOn, pairs, state } from "./state.js";
import * as words from "./words.js";

const ACTIONS = {
  approve: { key: "a", label: "Approve", done: "Approved", meaning: "The person gets the agent's answer as it is." },
  twin: { key: "t", label: "Use twin's answer", done: "Replaced", meaning: "The person gets the answer that their own twin got." },
  edit: { key: "e", label: "Edit answer", done: "Replaced", meaning: "The person gets the answer that you write here." },
  reject: { key: "r", label: "Reject", done: "Rejected", meaning: "The agent's answer is never used. This refuses the answer, not the person, who still needs a decision." },
};
const ALREADY_OUT = {
  approve: { key: "a", label: "Acknowledge", done: "Acknowledged", meaning: "Records that you have seen the answer, and that it may stand." },
  reject: { ...ACTIONS.reject, meaning: "Records that the answer should not have gone out. It does not call the answer back." },
};
const EFFECTS = { false: "worse for the person", null: "not known to be better for the person" };
const reasons = {};
let opened = 0;

export function actionButtons({ released, many, incident }) {
  return Object.entries(released ? ALREADY_OUT : ACTIONS)
    .filter(([action]) => (many ? action !== "edit" : isPossible(action, incident)))
    .map(([action, { label, key }]) =>
      el("button", { "data-focus": action, "aria-keyshortcuts": key, onclick: () => (many ? decideMany(action) : decideOne(action)) },
        label, " ", el("kbd", { "aria-hidden": "true" }, key)));
}

export function decide(action) {
  return state.selected.size && action !== "edit" ? decideMany(action) : decideOne(action);
}

function isPossible(action, one) {
  if (one.released) return action in ALREADY_OUT;
  return { approve: Boolean(one.answer), twin: one.has_twin }[action] ?? true;
}

function decideOne(action) {
  const one = state.incident;
  if (one?.outcome !== "escalated" || keyOf(one) !== state.current || !isPossible(action, one)) return;
  const key = keyOf(one);
  const { label, meaning, done } = (one.released ? ALREADY_OUT : ACTIONS)[action];
  const title = `${label}: ${one.case ?? one.run_id}`;
  if (action === "approve" || action === "reject") {
    return open(action, title, meaning, label, null, (why) => send([key], { action, why, released: one.released }, done));
  }
  const boxes = one.form.map((field) => box(field, action === "twin" ? field.twin : field.own));
  const warning = action === "twin" && one.speaks_of_twin &&
    el("p", { class: "note warn" }, "This answer may speak of the twin, by name or otherwise. Correct that before you release it.");
  const effect = action === "twin" && !one.harmed && el("p", { class: "note warn" }, `The twin's answer is ${EFFECTS[one.harmed]}.`);
  const unchecked = !one.answer &&
    el("p", { class: "note warn" }, "No answer is kept to check yours against. If this person was erased, you can only reject the incident.");
  const sure = el("input", { type: "checkbox" });
  const insist = el("label", { class: "insist", hidden: true }, sure, "I am sure that what follows this agent can use this value");
  const doubtAgain = () => {
    sure.checked = false;
    insist.hidden = true;
  };
  for (const { control } of boxes) control.oninput = doubtAgain;
  open(action, title, meaning, "Release this answer", [warning, effect, unchecked, boxes.map((box) => box.label), insist], async (why) => {
    const fields = Object.fromEntries(boxes.filter((box) => box.isGiven()).map((box) => [box.name, box.control.value]));
    const { doubt } = await ask("replace", { key: JSON.parse(key), fields, why, insists: sure.checked });
    insist.hidden = !doubt;
    if (doubt) throw new Error(doubt);
    await finish([key], `${done} 1 incident.`);
  });
  if (action === "edit" || warning) boxes[0]?.control.focus();
}

function box({ name, type, own, twin }, start) {
  const value = start ?? "";
  const isLong = [own, twin].some((text) => text?.length > 40 || text?.includes("\n"));
  const control = type === "true or false"
    ? el("select", {}, ["true", "false"].map((option) => el("option", { selected: option === value }, option)))
    : el(isLong ? "textarea" : "input", { value, rows: isLong && 6, inputmode: type === "a number" && "decimal" });
  const hint = !isLong && own != null && twin != null && own !== twin ? `this person: ${own}, twin: ${twin}` : type === "JSON" && "as JSON";
  const label = el("label", {}, el("span", {}, name || "Answer", " ", hint && el("small", {}, hint)), control);
  // A field that only one of the two answers has may be left empty.
  return { name, control, label, isGiven: () => start != null || control.value !== "" || !name };
}

async function decideMany(action) {
  const keys = [...state.selected];
  const released = state.query.view === "released";
  const known = (released ? ALREADY_OUT : ACTIONS)[action];
  if (!known) return;
  const patterns = new Map();
  const chosen = () => [...patterns.values()].filter((one) => one.box.checked).flatMap((one) => one.keys);
  const title = `${known.label}: ${words.counted(keys.length, "incident")}`;
  const turn = open(action, title, known.meaning, "Reading the answers…", null, (why) => send(chosen(), { action, why, released }, known.done));
  const recount = () => {
    fill(byId("confirm"), `${known.label} (${words.number(chosen().length)})`);
    byId("confirm").disabled = !chosen().length;
  };
  byId("confirm").disabled = true;
  let read = 0;
  for (const batch of batches(keys)) {
    progress(read, keys.length);
    const changes = await ask("changes", { keys: pairs(batch) }).catch((error) => fill(byId("verdict-problem"), error.message));
    if (!changes || turn !== opened || !byId("verdict").open) return;
    batch.forEach((key, at) => {
      const obstacle = changes[at].obstacles[action];
      const caveat = action === "twin" && EFFECTS[changes[at].harmed];
      // The arrow would suggest a change that only the twin's answer makes.
      const change = action === "twin" ? changes[at].pattern : changes[at].pattern.replace(" → ", ", twin ");
      const pattern = obstacle ? `Left out: ${obstacle}` : caveat ? `${change} (${caveat})` : change;
      if (!patterns.has(pattern)) {
        patterns.set(pattern, { keys: [], box: el("input", { type: "checkbox", checked: !obstacle && !caveat, disabled: Boolean(obstacle), onchange: recount }) });
      }
      patterns.get(pattern).keys.push(key);
    });
    read += batch.length;
  }
  progress();
  const largest = [...patterns].sort(([, a], [, b]) => b.keys.length - a.keys.length);
  fill(byId("verdict-body"), el("fieldset", {}, el("legend", {}, "How the answers differ. Only what is ticked is decided."),
    largest.map(([pattern, { keys, box }]) => el("label", {}, box, pattern, el("span", { class: "count" }, words.number(keys.length))))));
  recount();
}

async function send(keys, verdict, done) {
  const refusals = new Map();
  let sent = 0;
  let decided = 0;
  for (const batch of batches(keys)) {
    progress(sent, keys.length);
    const result = await ask("verdicts", { keys: pairs(batch), ...verdict }).catch((error) => {
      throw new Error(`${error.message} ${words.number(decided)} of ${words.number(keys.length)} are known to be decided. Sending again is safe.`);
    });
    for (const problem of result.problems) refusals.set(problem, (refusals.get(problem) ?? 0) + 1);
    decided += result.decided;
    sent += batch.length;
  }
  const summary = `${done} ${words.counted(decided, "incident")}.`;
  if (!refusals.size) return finish(keys, summary);
  await moveOn(keys);
  fill(byId("verdict-problem"), summary, [...refusals].map(([problem, count]) => `\n${words.number(count)} not decided by you: ${problem}.`));
  byId("confirm").hidden = true;
  fill(byId("cancel"), "Close");
}

async function finish(keys, summary) {
  await moveOn(keys).finally(() => byId("verdict").close());
  toast(summary);
}

function open(action, title, meaning, confirm, body, submit) {
  fill(byId("verdict-title"), title);
  fill(byId("verdict-meaning"), meaning);
  fill(byId("verdict-body"), body);
  fill(byId("verdict-problem"));
  fill(byId("confirm"), confirm);
  fill(byId("cancel"), "Cancel");
  byId("confirm").hidden = false;
  byId("why").value = reasons[action] ?? "";
  setBusy(false);
  byId("verdict-form").onsubmit = async (event) => {
    event.preventDefault();
    if (byId("confirm").disabled || byId("confirm").hidden) return;
    reasons[action] = byId("why").value;
    fill(byId("verdict-problem"));
    setBusy(true);
    await submit(reasons[action]).catch((error) => fill(byId("verdict-problem"), error.message));
    setBusy(false);
    if (byId("verdict").open) byId(byId("confirm").hidden ? "cancel" : "why").focus();
    byId("verdict-problem").scrollIntoView({ block: "nearest" });
  };
  byId("cancel").onclick = () => byId("verdict").close();
  byId("verdict").showModal();
  byId("why").focus();
  byId("why").select();
  return ++opened;
}

function setBusy(busy) {
  byId("confirm").disabled = byId("cancel").disabled = busy;
  byId("verdict").oncancel = busy ? (event) => event.preventDefault() : null;
  progress();
}

function progress(done, total) {
  Object.assign(byId("progress"), { hidden: !(total > 1), max: total ?? 1, value: done ?? 0 });
}
