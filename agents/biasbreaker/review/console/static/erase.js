// The dialog in which a person is erased. Nothing is erased until a box has been ticked.

import { ask } from "./api.js";
import { byId, element as el, fill, toast } from "./dom.js";
import * as words from "./words.js";

export function eraseButton(person) {
  return el("button", { class: "quiet danger", onclick: () => erase(person) }, "Erase this person…");
}

/** With no `person`, it asks for their case: someone who was never held is in no list. */
export async function erase(person) {
  if (!person) {
    const input = el("input", { required: true, maxlength: 256, autocomplete: "off" });
    step(el("label", {}, "Their case", input), "Look up", () => erase({ case: input.value.trim() }));
    return input.focus();
  }
  if (person.case == null) {
    const only = { text: "This run. It has no case, so any other run of the person stays." };
    return confirm(person.run_id, [only], () => ask("erase_run", { run_id: person.run_id }));
  }
  const graphs = await ask("case", { case: person.case });
  if (!graphs.length) throw new Error("No run has that case, or it was erased already.");
  const choices = graphs.map(({ graph, runs, waiting }) => ({
    graph,
    text: `${words.counted(runs, "run")} in ${graph}.${waiting ? ` ${words.counted(waiting, "answer")} still waiting can then no longer be approved.` : ""}`,
  }));
  confirm(person.case, choices, (ticked) => ask("erase_case", { case: person.case, graphs: ticked.map((one) => one.graph) }));
}

function confirm(name, choices, send) {
  const ticked = () => choices.filter((_, at) => boxes[at].checked);
  const boxes = choices.map(() => el("input", { type: "checkbox", onchange: () => (byId("erase-confirm").disabled = !ticked().length) }));
  const body = el("fieldset", {}, el("legend", {}, "Tick what to erase of ", el("b", {}, name)), choices.map((one, at) => el("label", {}, boxes[at], one.text)));
  step(body, "Erase for good", async () => {
    const { runs } = await send(ticked());
    byId("erase").close();
    toast(`Erased ${words.counted(runs, "run")}.`);
    document.dispatchEvent(new Event("erased"));
  });
  byId("erase-confirm").disabled = true;
  byId("erase-cancel").focus();
}

function step(body, label, submit) {
  fill(byId("erase-body"), body);
  fill(byId("erase-problem"));
  fill(byId("erase-confirm"), label);
  byId("erase-confirm").disabled = false;
  byId("erase-form").onsubmit = (event) => {
    event.preventDefault();
    submit().catch((error) => fill(byId("erase-problem"), error.message));
  };
  byId("erase-cancel").onclick = () => byId("erase").close();
  if (!byId("erase").open) byId("erase").showModal();
}
