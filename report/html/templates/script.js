"use strict";
// Users' text reaches the page only as text nodes and attribute values.

const ROWS_AT_ONCE = 100;
const CASES_AT_MOST = 1000;
const REFRESH_MILLISECONDS = 2000;

function element(tag, attributes, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// Groups results into rows by `key`, the worst rows first. A cell stands for its worst result.
// Verdicts are numbered from the worst.
function rowsOf(results, key, names) {
  const rows = new Map();
  for (const result of results) {
    if (!rows.has(result[key])) {
      rows.set(result[key], { name: names[result[key]], verdict: Infinity, cells: [], results: [] });
    }
    const row = rows.get(result[key]);
    row.results.push(result);
    row.verdict = Math.min(row.verdict, result.verdict);
    const cell = (row.cells[result.column] ??= { worst: result, alike: 0, all: 0 });
    if (result.verdict < cell.worst.verdict) Object.assign(cell, { worst: result, alike: 0 });
    if (result.verdict === cell.worst.verdict) cell.alike++;
    cell.all++;
  }
  const byName = new Intl.Collator("en", { numeric: true }).compare;
  return [...rows.values()].sort((a, b) => a.verdict - b.verdict || byName(a.name, b.name));
}

// A run's results as subjects by dtype and device. The address keeps the filter.
class Grid {
  open = new Set();
  limit = ROWS_AT_ONCE;

  constructor(form) {
    this.form = form;
    this.load();
    for (const [name, value] of new URLSearchParams(location.search)) {
      if (form.elements.namedItem(name)) form.elements.namedItem(name).value = value;
    }
    if (form.subject.value) this.open.add(form.subject.value);
    form.onsubmit = (event) => event.preventDefault();
    form.oninput = () => {
      const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
      history.replaceState(null, "", `?${query}${location.hash}`);
      this.limit = ROWS_AT_ONCE;
      this.draw();
    };
    document.getElementById("more").onclick = () => {
      this.limit *= 4;
      this.draw();
    };
    this.draw();
  }

  load() {
    const data = (this.data = JSON.parse(document.getElementById("results").dataset.grid));
    this.reported = data.reported && new Set(data.reported);
    this.results = Array.from({ length: data.results.length / 4 }, (_, i) => {
      const [subject, variety, column, verdict] = data.results.slice(4 * i, 4 * i + 4);
      return { position: i + 1, subject, variety, column, verdict };
    });
    const verdicts = [...new Set(this.results.map((result) => result.verdict))].sort((a, b) => a - b);
    this.offer("verdict", verdicts.map((verdict) => data.verdicts[verdict]));
    this.offer("dtype", data.columns.map((column) => column.dtype));
    this.offer("device", data.columns.map((column) => column.device));
  }

  offer(name, values) {
    const select = this.form[name];
    for (const value of values) {
      if (![...select.options].some((option) => option.value === value)) select.add(new Option(value));
    }
  }

  matching() {
    const { subjects, cases, columns, verdicts } = this.data;
    const { subject, verdict, dtype, device } = Object.fromEntries(new FormData(this.form));
    const wanted = subject.trim().toLowerCase();
    const has = (name) => name.toLowerCase().includes(wanted);
    const [inSubject, inCase] = [subjects.map(has), cases.map(has)];
    const admits = (choice, value) => !choice || choice === value;
    return this.results.filter(
      (result) =>
        (inSubject[result.subject] || inCase[result.variety]) &&
        admits(verdict, verdicts[result.verdict]) &&
        admits(dtype, columns[result.column].dtype) &&
        admits(device, columns[result.column].device),
    );
  }

  cell(cell) {
    if (!cell) return element("td", {});
    const verdict = this.data.verdicts[cell.worst.verdict];
    // In a passing cell the other cases are skips, and "5/6 pass" would suggest a failure.
    const share = cell.alike < cell.all && verdict !== "pass" ? `/${cell.all}` : "";
    const count = cell.all > 1 ? cell.alike + share : "";
    const id = `${this.data.run}-${cell.worst.position}`;
    const attributes = { class: `badge ${verdict}` };
    if (!this.reported) attributes.href = `/results/${id}`;
    else if (this.reported.has(id)) attributes.href = `#${id}`;
    return element("td", {}, element("a", attributes, `${count} ${verdict}`.trim()));
  }

  draw() {
    const { subjects, cases, columns } = this.data;
    const results = this.matching();
    const rows = rowsOf(results, "subject", subjects);
    const shown = [...new Set(results.map((result) => result.column))].sort(
      (a, b) => columns[a].device.localeCompare(columns[b].device) || columns[a].order - columns[b].order,
    );
    const line = (attributes, heading, row) =>
      element("tr", attributes, element("th", { scope: "row" }, heading), ...shown.map((c) => this.cell(row.cells[c])));
    const body = element("tbody", {});
    for (const row of rows.slice(0, this.limit)) {
      const button = element("button", { "aria-expanded": this.open.has(row.name) }, row.name);
      const subject = body.appendChild(line({}, button, row));
      const caseLines = () =>
        rowsOf(row.results, "variety", cases).slice(0, CASES_AT_MOST).map((one) => line({ class: "case" }, one.name, one));
      if (this.open.has(row.name)) subject.after(...caseLines());
      button.onclick = () => {
        const opening = !this.open.delete(row.name);
        button.setAttribute("aria-expanded", opening);
        while (subject.nextSibling?.className === "case") subject.nextSibling.remove();
        if (!opening) return;
        this.open.add(row.name);
        subject.after(...caseLines());
      };
    }
    const headings = shown.map((c) => element("th", {}, columns[c].dtype, element("small", {}, columns[c].device)));
    const head = element("thead", {}, element("tr", {}, element("th", {}, "SUBJECT"), ...headings));
    document.getElementById("grid").replaceChildren(head, body);
    document.getElementById("count").textContent =
      `${results.length} of ${this.results.length} results, in ${rows.length} of ${subjects.length} subjects.`;
    document.getElementById("more").hidden = rows.length <= this.limit;
  }
}

const grid = document.getElementById("filter") && new Grid(document.getElementById("filter"));

// Fetches the page again and replaces the parts that have changed, until it is no longer live.
async function refresh() {
  if (!document.hidden) {
    try {
      // A relative address would inherit a password, which fetch refuses.
      const response = await fetch(location.origin + location.pathname + location.search);
      if (!response.ok) throw new Error(response.statusText);
      const fresh = new DOMParser().parseFromString(await response.text(), "text/html");
      for (const part of fresh.querySelectorAll("[data-part]")) {
        const old = document.querySelector(`[data-part="${part.dataset.part}"]`);
        if (old.isEqualNode(part)) continue;
        old.replaceWith(part);
        if (part.id !== "results") continue;
        grid.load();
        grid.draw();
      }
      document.title = fresh.title;
      document.getElementById("stale").hidden = true;
      if (!("live" in fresh.body.dataset)) return;
    } catch {
      document.getElementById("stale").hidden = false;
    }
  }
  setTimeout(refresh, REFRESH_MILLISECONDS);
}
if ("live" in document.body.dataset) setTimeout(refresh, REFRESH_MILLISECONDS);

for (const button of document.querySelectorAll("[data-copy]")) {
  // Only a secure origin has a clipboard.
  button.hidden = !navigator.clipboard;
  button.onclick = async () => {
    await navigator.clipboard.writeText(button.previousElementSibling.textContent);
    button.textContent = "Copied";
  };
}
