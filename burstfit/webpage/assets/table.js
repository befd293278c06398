// The filters, and the table of the rows that pass them. Only one page of rows is ever in the document.

const PAGE_ROWS = 25;
const MOST_FACET_VALUES = 60;
const NO_VALUE = "(none)";

class Filters {
  constructor(run) {
    this.run = run;
    const nameColumns = run.placeOf.has("gene") ? ["gene"] : run.columns.filter(run.isText);
    this.names = run.rows.map((row) =>
      [...nameColumns.map((column) => row.text(column)), run.otherNames[row.place]].join(" ").toLowerCase(),
    );
    const facets = run.columns
      .filter((column) => run.isText(column) && column !== "gene")
      .map((column) => [column, (row) => row.text(column) || NO_VALUE]);
    facets.push(["fit", (row) => (row.text("fit_p") ? (row.fitsPoorly ? "poor" : "not poor") : NO_VALUE)]);
    this.facets = facets.flatMap(([name, valueOf]) => {
      const values = [...new Set(run.rows.map(valueOf))].sort();
      if (values.length < 2 || values.length > MOST_FACET_VALUES) return [];
      const options = values.map((value) => new Option(value, value));
      const select = element("select", { name }, new Option("all", ""), ...options);
      byId("facets").append(element("label", {}, name, select));
      return [{ select, valueOf }];
    });
    const numbers = run.columns.filter((column) => !run.isText(column) && run.rows.some((row) => row.text(column)));
    byId("bound-column").append(...numbers.map((column) => new Option(column)));
  }

  // The rows that pass. Genes whose whole name was typed come first.
  rows() {
    let rows = this.run.rows;
    for (const { select, valueOf } of this.facets) {
      const wanted = select.value;
      if (wanted) rows = rows.filter((row) => valueOf(row) === wanted);
    }
    const bound = byId("bound").valueAsNumber;
    if (!Number.isNaN(bound)) {
      const column = byId("bound-column").value;
      const isLeast = byId("bound-side").value === "least";
      rows = rows.filter((row) => (isLeast ? row.number(column) >= bound : row.number(column) <= bound));
    }
    const terms = byId("search").value.toLowerCase().split(",").map((term) => term.trim()).filter(Boolean);
    if (!terms.length) return rows;
    const isExact = (row) => terms.includes(row.text("gene").toLowerCase());
    rows = rows.filter((row) => terms.some((term) => this.names[row.place].includes(term)));
    return [...rows.filter(isExact), ...rows.filter((row) => !isExact(row))];
  }
}

class Table {
  // `choose` takes a row. Without it, rows cannot be chosen.
  constructor(run, choose) {
    Object.assign(this, { run, choose, page: 0, order: null });
    this.headers = run.shown.map((column) => {
      const header = element("th", { scope: "col", class: run.isText(column) ? "" : "number" });
      header.append(element("button", { type: "button" }, column));
      header.addEventListener("click", () => this.sortBy(column, header));
      return header;
    });
    byId("rows").tHead.rows[0].append(...this.headers);
    byId("previous").addEventListener("click", () => this.turnTo(this.page - 1));
    byId("next").addEventListener("click", () => this.turnTo(this.page + 1));
  }

  // Ascending, then descending, then the report's own order again.
  sortBy(column, header) {
    const sign = this.order?.column !== column ? 1 : this.order.sign > 0 ? -1 : 0;
    this.order = sign ? { column, sign } : null;
    for (const other of this.headers) other.removeAttribute("aria-sort");
    if (sign) header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    this.show(this.unsorted);
  }

  show(rows) {
    this.unsorted = rows;
    this.rows = this.order ? this.sorted(rows, this.order) : rows;
    this.turnTo(0);
  }

  // Rows without a value come last, whichever way the others go.
  sorted(rows, { column, sign }) {
    const isText = this.run.isText(column);
    const compare = isText ? new Intl.Collator("en", { numeric: true }).compare : (a, b) => (a > b) - (a < b);
    const keyed = rows.filter((row) => row.text(column)).map((row) => [isText ? row.text(column) : row.number(column), row]);
    keyed.sort(([a], [b]) => sign * compare(a, b));
    return [...keyed.map(([, row]) => row), ...rows.filter((row) => !row.text(column))];
  }

  // Mark the chosen row, and turn to its page.
  point(row) {
    this.chosen = row;
    const place = this.rows.indexOf(row);
    if (place >= 0 && !this.lines.has(row)) this.turnTo(Math.floor(place / PAGE_ROWS));
    for (const line of this.lines.values()) line.removeAttribute("aria-current");
    this.lines.get(row)?.setAttribute("aria-current", "true");
  }

  turnTo(page) {
    this.page = page;
    const first = page * PAGE_ROWS;
    const rows = this.rows.slice(first, first + PAGE_ROWS);
    this.lines = new Map(rows.map((row) => [row, this.line(row)]));
    this.lines.get(this.chosen)?.setAttribute("aria-current", "true");
    const body = byId("rows").tBodies[0];
    body.replaceChildren(...this.lines.values());
    byId("previous").disabled = page === 0;
    byId("next").disabled = first + PAGE_ROWS >= this.rows.length;
    const [from, to, all] = [first + 1, first + rows.length, this.rows.length].map((n) => n.toLocaleString("en-US"));
    byId("tally").textContent = rows.length ? `Rows ${from} to ${to} of ${all}` : "No row passes the filters.";
    byId("footnote-open").hidden = !body.querySelector(".open");
    byId("footnote-poor").hidden = !body.querySelector(".poor");
  }

  line(row) {
    const line = element("tr", {}, ...this.run.shown.map((column) => this.cell(row, column)));
    if (this.choose) line.addEventListener("click", () => this.choose(row));
    return line;
  }

  cell(row, column) {
    const text = row.readable(column);
    if (column === "gene") return element("th", { scope: "row" }, element("button", { type: "button", title: text }, text));
    if (row.leavesOpen(column)) return element("td", { class: "number open" }, `${text}*`);
    if (column === "fit_p" && row.fitsPoorly) return element("td", { class: "number poor" }, `${text}!`);
    return element("td", { class: this.run.isText(column) ? "" : "number" }, text);
  }
}
