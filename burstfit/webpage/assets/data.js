// The run's rows, and how their values read. Users' text enters the page only as text nodes, never as markup.

// The data that `contents.script_data` made, with a `Row` for each line of the table.
async function unpack(packed) {
  const binary = atob(packed);
  const bytes = new Uint8Array(binary.length);
  for (let place = 0; place < bytes.length; place++) bytes[place] = binary.charCodeAt(place);
  const run = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  run.placeOf = new Map(run.columns.map((name, place) => [name, place]));
  run.isText = (name) => run.kinds[run.placeOf.get(name)] === "text";
  run.rows = run.lines.map((line, place) => new Row(run, place, line.split("\t")));
  return run;
}

class Row {
  constructor(run, place, fields) {
    Object.assign(this, { run, place, fields });
  }

  // As summary.tsv has it. Empty where the value, or the whole column, is missing.
  text(column) {
    return this.fields[this.run.placeOf.get(column)] ?? "";
  }

  // NaN where it is missing.
  number(column) {
    const text = this.text(column);
    if (text.endsWith("inf")) return text.startsWith("-") ? -Infinity : Infinity;
    return text ? Number(text) : NaN;
  }

  // Rounded, and with its interval if it has one.
  readable(column) {
    const text = this.text(column);
    if (!text || this.run.kinds[this.run.placeOf.get(column)] === "whole" || this.run.isText(column)) return text;
    if (this.run.decimals.includes(column)) return this.number(column).toFixed(2);
    const [median, lower, upper] = this.estimate(column).map(rounded);
    return this.text(`${column}_lower`) ? `${median} (${lower} to ${upper})` : median;
  }

  estimate(column) {
    return ["", "_lower", "_upper"].map((ending) => this.number(column + ending));
  }

  // Whether the column has a rate that the data do not determine.
  leavesOpen(column) {
    const rate = this.run.intervals.find((interval) => interval.column === column)?.rate;
    return Boolean(rate && this.text(column)) && !this.text("identified").split(",").includes(rate);
  }

  get fitsPoorly() {
    return this.number("fit_p") < this.run.poorFitP;
  }

  get title() {
    const place = this.text("group") || this.text("within");
    const sides = this.text("group_b") && `: ${this.text("group_b")} over ${this.text("group_a")}`;
    const model = this.text("probability") && `, under ${this.text("model")}`;
    return this.text("gene") + (place && ` in ${place}`) + sides + model;
  }
}

// Three significant digits, as `readable.labels.number` gives.
function rounded(value) {
  const size = Math.abs(value);
  if (size >= 999.5 && size < 1e9) return Math.round(value).toLocaleString("en-US");
  const short = Number(value.toPrecision(3));
  return size && (size < 1e-4 || size >= 1e9) ? short.toExponential() : String(short);
}

// As `--format csv` gives it: an apostrophe keeps a spreadsheet from running a name like `=1+1`.
function asCsv(run, rows) {
  const quoted = (text) => (/[",]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text);
  const inert = (text, place) => (run.kinds[place] === "text" && /^\s*[=+\-@]/.test(text) ? `'${text}` : text);
  const lines = [run.columns, ...rows.map((row) => row.fields.map(inert))];
  return lines.map((fields) => fields.map(quoted).join(",") + "\n").join("");
}

const byId = (id) => document.getElementById(id);

function element(tag, attributes = {}, ...children) {
  return filled(document.createElement(tag), attributes, children);
}

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
