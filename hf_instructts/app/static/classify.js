// The classifying page. Its other half is classify_page.py.

import { Page, fillForm, fillSelect, find, make, onSubmit, readForm, showText, whenChanged } from "./page.js";
import { drawPlot } from "./plot.js";

const IMPORTANCE = "Each figure is how far the label's log-odds fall when that is hidden. Below 0, it spoke against the label.";

let page;
let isAdvancing = false;

export function start(gradio) {
  page = new Page(gradio, render);
  onSubmit(find("settings"), configure);
  find("settings").domain.onchange = configure;
  find("find").oninput = () => arrange({ page: 0 });
  find("previous").onclick = () => arrange({ page: page.view.answers.order.page - 1 });
  find("next").onclick = () => arrange({ page: page.view.answers.order.page + 1 });
  find("download").onclick = () => page.download("download");
  page.act(null);
}

function configure() {
  const { window, stride, ...others } = readForm(find("settings"));
  const boxes = [...find("context").querySelectorAll("input")];
  const context = Object.fromEntries(boxes.map((box) => [box.dataset.column, box.value]));
  page.act("configure", { settings: { ...others, window: window.trim() || null, stride: stride.trim() || null, context } });
}

function arrange(changes) {
  page.act("arrange", { order: { ...page.view.answers.order, find: find("find").value, ...changes } });
}

async function render(view) {
  const { answers } = view;
  renderSettings(view);
  find("answers").hidden = !answers;
  find("empty").hidden = Boolean(view.file);
  if (!answers) {
    Plotly.purge(find("plot"));
    return showText(find("notes"), view.file ? `${view.file.name} was not classified.` : "");
  }
  const { done, total, refusedCount, refused } = answers;
  showText(find("notes"), refusedCount ? [`${refusedCount} of ${total} series got no label:`, ...refused].join("\n") : "");
  find("title").textContent = `${view.file.name} · ${answers.title}`;
  find("progress").textContent = done < total ? `Classifying: ${done} of ${total} series` : `${total} series`;
  find("download").disabled = done < total;
  find("zoom-out").disabled = !answers.plot.isZoomed;
  renderTable(answers);
  renderReasons(answers.reasons);
  if (isUnfinished(view)) advance();
  await drawPlot(find("plot"), answers.plot, (ends) => page.act("zoom", ends));
}

const isUnfinished = ({ answers }) => answers && (answers.done < answers.total || !answers.reasons);

/** Asks for more answers, and the shown one's explanation, until all are there. Other actions get their turns in between. */
async function advance() {
  if (isAdvancing) return;
  isAdvancing = true;
  while (isUnfinished(page.view) && (await page.act("advance")));
  isAdvancing = false;
}

function renderSettings({ domains, contextColumns, settings, file }) {
  whenChanged(find("settings"), [settings, file?.name], (form) => {
    fillSelect(form.domain, domains, settings.domain);
    form.domain.parentElement.hidden = domains.length < 2;
    fillForm(form, settings);
    const box = (column) => {
      const input = make("input", { value: settings.context[column] ?? "", placeholder: "as in the file, or unknown" });
      input.dataset.column = column;
      return make("label", {}, column, input);
    };
    find("context").replaceChildren(...contextColumns.map(box));
  });
}

function renderReasons(reasons) {
  whenChanged(find("reasons"), reasons, (box) => {
    const hint = make("p", { className: "hint" }, reasons ? reasons.note || IMPORTANCE : "Explaining…");
    const blocks = (reasons?.labels ?? []).flatMap(({ title, lists }) => [
      make("h2", {}, title),
      make("div", { className: "lists" }, ...lists.map(rankedList)),
    ]);
    box.replaceChildren(...blocks, hint);
  });
}

function rankedList({ title, entries }) {
  const figure = (importance) => (Math.round(10 * importance) / 10).toFixed(1); // rounded first, for no "-0.0"
  const item = ([name, importance]) => make("li", {}, name, " ", make("b", {}, figure(importance)));
  const list = entries.length ? make("ol", {}, ...entries.map(item)) : make("p", {}, "None mattered much by itself.");
  return make("div", {}, make("h3", {}, title), list);
}

function renderTable({ header, rows, order, pages, shown, done }) {
  whenChanged(find("header"), header, (row) => {
    const sort = (column) => {
      const { order } = page.view.answers;
      arrange({ column, descending: order.column === column && !order.descending, page: 0 });
    };
    row.replaceChildren(...header.map((name, at) => make("th", {}, make("button", { onclick: () => sort(at) }, name.replace(/^window_/, "")))));
  });
  [...find("header").children].forEach((cell, at) => {
    cell.ariaSort = at !== order.column ? null : order.descending ? "descending" : "ascending";
  });
  whenChanged(find("rows"), rows, (body) => body.replaceChildren(...rows.map(tableRow)));
  rows.forEach((row, at) => (find("rows").children[at].ariaCurrent = row.row === shown));
  if (document.activeElement !== find("find")) find("find").value = order.find;
  showText(find("no-rows"), done && !rows.length ? `No series or label matches “${order.find}”.` : "");
  find("page-number").textContent = `${order.page + 1} of ${pages}`;
  find("previous").disabled = order.page === 0;
  find("next").disabled = order.page === pages - 1;
}

function tableRow({ row, cells: [first, ...others], scores }) {
  const percentages = scores.map((score) => (score === null ? "" : `${(100 * score).toFixed(1)}%`));
  const cells = [make("button", {}, first || "(empty)"), ...others, ...percentages];
  return make("tr", { onclick: () => page.act("show", { row }) }, ...cells.map((cell) => make("td", {}, cell)));
}
