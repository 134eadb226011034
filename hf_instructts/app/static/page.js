// What both pages share: calls to the server, messages, and the controls for a file.
// Text from a visitor or a file enters the page as text nodes only.

const TOKEN = `instructts-token:${location.pathname}`;
const NO_ANSWER = { text: "The server did not answer. Your work is kept there, so try again." };

export const find = (id) => document.querySelector(`#page #${id}`);

/** A new element. Children that are strings become text. */
export function make(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.filter((child) => child != null));
  return element;
}

export function showText(element, text) {
  element.textContent = text;
  element.hidden = !text;
}

const drawnFrom = new WeakMap();

/** Call `draw` unless the element already shows this data, so that focus and typed text survive other changes. */
export function whenChanged(element, data, draw) {
  const text = JSON.stringify(data);
  if (drawnFrom.get(element) !== text) draw(element);
  drawnFrom.set(element, text);
}

export function fillSelect(select, names, chosen) {
  whenChanged(select, names, () => select.replaceChildren(...names.map((name) => new Option(name, name))));
  select.value = chosen;
}

const property = (field) => (field.type === "checkbox" ? "checked" : "value");
const namedFields = (form) => [...form.elements].filter((field) => field.name);

export const readForm = (form) => Object.fromEntries(namedFields(form).map((one) => [one.name, one[property(one)]]));

export function fillForm(form, values) {
  for (const field of namedFields(form)) field[property(field)] = values[field.name] ?? "";
}

export function onSubmit(form, handle) {
  form.onsubmit = (event) => {
    event.preventDefault();
    handle(readForm(form));
  };
}

/** The page's line to its visit on the server. `render` draws a view, and `onSuggestion` takes a clicked one. */
export class Page {
  #queue = Promise.resolve();
  #waiting = 0;
  #revision = 0;

  constructor({ server, upload, maxMegabytes }, render, onSuggestion) {
    Object.assign(this, { server, upload, maxMegabytes, render, onSuggestion });
    find("file-hint").textContent = `CSV, Parquet or .xlsx, up to ${maxMegabytes} MB.`;
    this.onFile(find("file"), "upload");
    onSubmit(find("reading"), (reading) => this.act("read_again", { reading }));
    find("zoom-out").onclick = () => this.act("zoom");
  }

  /** Carry out an action after those before it, and redraw. Resolves to whether it was done. */
  act(name, args = {}, file = null) {
    return this.#inTurn(async () => {
      const stored = file && (await this.upload(file).catch(() => null));
      const answer = file && !stored ? null : await this.#send(name, args, stored?.path);
      return this.#take(answer, name !== "advance");
    });
  }

  /** Ask something that changes nothing, without waiting for actions. Resolves to `{result}` or `{problem}`. */
  async ask(name) {
    return (await this.#send(name)) ?? { problem: NO_ANSWER };
  }

  /** Save the file that a query makes. Resolves to its name, if there is one. */
  download(name) {
    return this.#inTurn(async () => {
      const answer = await this.#send(name);
      if (!(await this.#take(answer, true))) return null;
      make("a", { href: answer.result.address, download: answer.result.name }).click();
      return answer.result.name;
    });
  }

  onFile(input, action) {
    input.onchange = () => {
      const [file] = input.files;
      input.value = ""; // so that the same file can be chosen again
      if (file?.size > this.maxMegabytes * 2 ** 20) {
        const text = `${file.name} was not opened: it has more than ${this.maxMegabytes} MB.`;
        this.#showProblem({ text: `${text} The instructts command takes tables of any size.` });
      } else if (file) this.act(action, {}, file);
    };
  }

  #inTurn(task) {
    const root = document.getElementById("page");
    root.ariaBusy = ++this.#waiting > 0;
    const done = this.#queue.then(task).finally(() => (root.ariaBusy = --this.#waiting > 0));
    this.#queue = done.catch(console.error);
    return done;
  }

  #send(name, args = {}, file = null) {
    const token = sessionStorage.getItem(TOKEN);
    return this.server.call({ token, revision: this.#revision, name, arguments: args, file });
  }

  async #take(answer, clearsProblem) {
    const problem = answer ? answer.problem : NO_ANSWER;
    if (problem || clearsProblem) this.#showProblem(problem);
    if (answer?.view) {
      sessionStorage.setItem(TOKEN, answer.token);
      this.#revision = answer.revision;
      this.view = answer.view;
      this.#showFile(answer.view);
    }
    // Without an answer, the last view puts back the controls whose change did not arrive.
    if (this.view && (!answer || answer.view)) await this.render(this.view);
    return !problem;
  }

  #showFile({ file, isFileRefused, table }) {
    whenChanged(find("reading-box"), [file, isFileRefused, table], (box) => {
      box.hidden = !file;
      box.open = isFileRefused;
      find("reading-title").textContent = `How to read ${file?.name}`;
      fillForm(find("reading"), file?.reading ?? {});
    });
  }

  #showProblem(problem) {
    const box = find("problem");
    const button = (text) => make("button", { className: "request", onclick: () => this.onSuggestion(text) }, text);
    const suggestions = make("div", { className: "row" }, ...(problem?.suggestions ?? []).map(button));
    box.replaceChildren(make("p", {}, problem?.text), suggestions);
    box.hidden = !problem;
    if (problem) box.scrollIntoView({ block: "nearest" });
  }
}
