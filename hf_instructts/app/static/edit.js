// The editing page. Its other half is edit_page.py.

import { Page, fillSelect, find, make, onSubmit, readForm, showText, whenChanged } from "./page.js";
import { drawPanels, drawPlot } from "./plot.js";

const COLOURS = { before: "#8b96a3", after: "#d9480f", events: "#1971c2" };
const STEP_BY_STEP =
  "One plan would not repeat these steps exactly, so steps.json lists them with their strengths and spans. " +
  "It can be uploaded here.";

let page;
let lastDescription = 0;
let isAdding = false;

export function start(gradio) {
  const request = find("request");
  page = new Page(gradio, render, (text) => {
    request.instruction.value = text;
    request.instruction.focus();
  });
  onSubmit(request, (fields) => addStep("apply", fields));
  find("undo").onclick = () => page.act("undo");
  find("use-zoom").onclick = () => ([request.start.value, request.stop.value] = page.view.zoomedSpan);
  find("table").onchange = ({ target }) => page.act("open", { name: target.value });
  find("close").onclick = () => {
    if (!page.view.steps.length || confirm("Close this table, and lose its steps?")) page.act("close");
  };
  const show = (key) => page.act("show", { key, column: find("column").value });
  find("key").onchange = find("typed-key").onchange = ({ target }) => show(target.value);
  find("column").onchange = () => show(find(find("key").parentElement.hidden ? "typed-key" : "key").value);
  find("spread").onclick = () => page.act("spread");
  find("describe").onclick = describe;
  find("download-table").onclick = () => page.download("download_table");
  find("download-plan").onclick = async () => {
    find("plan-note").textContent = (await page.download("download_plan")) === "steps.json" ? STEP_BY_STEP : "";
  };
  page.onFile(find("plan-file"), "upload_plan");
  page.act(null);
}

/** The strength and span are those of one step, so they are cleared with its instruction. */
async function addStep(action, fields) {
  if (isAdding) return; // a double click is one request
  isAdding = true;
  const request = find("request");
  const sent = readForm(request);
  const isDone = await page.act(action, fields).finally(() => (isAdding = false));
  for (const name of isDone ? Object.keys(sent) : []) {
    if (request[name].value === sent[name]) request[name].value = request[name].defaultValue;
  }
}

async function render(view) {
  const request = find("request");
  whenChanged(request, view.table, () => {
    for (const name of ["strength", "start", "stop"]) request[name].value = request[name].defaultValue;
  });
  renderChoosers(view);
  const refused = view.isFileRefused ? [`${view.file.name} was not opened. ${view.table} is still the open table.`] : [];
  showText(find("notes"), [...refused, ...view.faults].join("\n"));
  find("title").textContent = view.title;
  find("zoom-out").disabled = find("use-zoom").disabled = !view.plot.isZoomed;
  renderSteps(view);
  whenChanged(find("description"), [view.title, view.fingerprint], () => {
    forgetDescription();
    find("describe").hidden = !view.isLong;
    if (!view.isLong) describe();
  });
  find("plot").hidden = !view.isReadable;
  if (view.isReadable) await drawPlot(find("plot"), view.plot, (ends) => page.act("zoom", ends), COLOURS);
}

function renderChoosers(view) {
  fillSelect(find("table"), view.tables, view.table);
  fillSelect(find("column"), view.columns, view.column);
  find("close").hidden = !view.canClose;
  const isListed = view.keys.length === view.seriesCount;
  fillSelect(find(isListed ? "key" : "keys"), view.keys, view.key);
  find("typed-key").value = view.key;
  find("key").parentElement.hidden = !isListed || view.seriesCount === 1;
  find("typed-key").parentElement.hidden = isListed;
}

function renderSteps({ steps, table, canSpread, writesPlans }) {
  whenChanged(find("steps"), [table, steps], (list) => {
    list.replaceChildren(...steps.map(stepItem));
    find("plan-note").textContent = "";
  });
  find("no-steps").hidden = steps.length > 0;
  find("undo").disabled = find("download-plan").disabled = !steps.length;
  find("download-plan").hidden = !writesPlans;
  find("spread").hidden = !canSpread;
}

function stepItem(step, position) {
  const field = (label, name, value, className = "wide") =>
    make("label", { className }, label, make("input", { name, value }));
  const plan = step.plan && make("textarea", { name: "plan", value: step.plan, rows: 6, spellcheck: false });
  const form = make(
    "form",
    { className: "stack" },
    step.isInstruction ? field("Instruction", "instruction", step.text, "") : null,
    plan && make("label", {}, "Plan", plan),
    field("Strength", "strength", step.strength, ""),
    make("div", { className: "row" }, field("Span start", "start", step.span[0]), field("Span stop", "stop", step.span[1])),
    make("button", {}, "Change this step"),
  );
  const ifChanged = (text, old) => (text === undefined || text === old ? null : text);
  onSubmit(form, ({ instruction, plan, ...settings }) => {
    const changes = { instruction: ifChanged(instruction, step.text), plan: ifChanged(plan, step.plan) };
    page.act("change", { step: step.number, ...settings, ...changes });
  });
  const remove = () => page.act("remove", { step: step.number });
  return make(
    "li",
    {},
    make(
      "div",
      { className: "row" },
      make("p", { className: "wide target" }, `${position + 1}. ${step.target}`),
      make("button", { onclick: remove, ariaLabel: `Remove step ${position + 1}` }, "Remove"),
    ),
    make("p", {}, step.text),
    make("p", { className: step.isDone ? "hint" : "warning" }, step.report),
    make("details", {}, make("summary", {}, step.plan ? "Plan and settings" : "Settings"), form),
  );
}

/** Nothing that was said of other values stays on the page, or arrives late. */
function forgetDescription() {
  lastDescription += 1;
  find("description").textContent = "";
  find("offers").inert = find("parts").hidden = true;
  if (page.view.isLong) find("offers").replaceChildren();
}

async function describe() {
  const turn = ++lastDescription;
  find("describe").hidden = true;
  find("description").textContent = "Looking…";
  const { result, problem } = await page.ask("describe");
  if (turn !== lastDescription) return;
  find("description").textContent = result?.text ?? problem.text;
  const offerButton = (offer) => {
    const onclick = () => {
      const { strength, start, stop } = readForm(find("request"));
      addStep("take_offer", { ...offer, strength, start, stop });
    };
    return make("button", { className: "request", onclick }, offer.text);
  };
  find("offers").replaceChildren(...(result?.offers ?? []).map(offerButton));
  find("offers").inert = false;
  if (result) drawPanels(find("parts"), result.parts);
}
