// The panel of the chosen row: its sentences, its counts against the model, its intervals and its replicates.

function showGene(run, row) {
  const otherNames = run.otherNames[row.place];
  byId("gene").replaceChildren(
    element("h3", {}, row.title),
    ...(otherNames ? [element("p", { class: "quiet" }, otherNames)] : []),
    element("p", { id: "paragraph" }, run.paragraphs[row.place]),
    ...countsOf(run, row),
    ...intervalsOf(run, row),
    ...replicatesOf(run, row),
    everyColumnOf(run, row),
  );
  byId("gene").hidden = false;
}

function countsOf(run, row) {
  const drawn = run.histograms[row.place];
  if (!drawn) return [];
  const content = Array.isArray(drawn) ? drawn.map(histogramChart) : [element("p", { class: "quiet" }, drawn)];
  return [element("h4", {}, "Counts against the model"), ...content];
}

function intervalsOf(run, row) {
  const isLog = run.hasLogIntervals;
  const canBeDrawn = (value) => Number.isFinite(value) && (value > 0 || !isLog);
  const hasOpenRate = run.intervals.some(({ column }) => row.leavesOpen(column));
  const intervals = run.intervals.filter(({ column, is_derived }) => row.text(column) && !(is_derived && hasOpenRate));
  if (!intervals.length) return [];
  // Rates have different units, so each is drawn relative to its own median.
  const drawn = (column) => row.estimate(column).map((value) => (isLog ? value / row.number(column) : value));
  const x = scaleAround(intervals.flatMap(({ column }) => drawn(column)).filter(canBeDrawn), [0, 90], isLog);
  const lines = intervals.map(({ column, label, unit, rate }) => {
    const isOpen = row.leavesOpen(column);
    const estimate = drawn(column);
    const verdict = rate && (isOpen ? "not identified" : "identified");
    return element(
      "tr",
      { class: isOpen ? "open" : "", "data-column": column },
      element("th", { scope: "row" }, label, element("small", {}, unit)),
      element("td", {}, element("span", {}, row.readable(column)), element("small", {}, verdict)),
      element("td", {}, estimate.every(canBeDrawn) ? intervalChart(estimate, x, !isLog) : ""),
    );
  });
  const key = isLog ? "A longer bar is a wider interval, in folds." : "The dashed line is no change.";
  return [
    element("h4", {}, "Intervals"),
    element("table", { id: "intervals" }, element("tbody", {}, ...lines)),
    element("p", { class: "quiet" }, key),
  ];
}

function replicatesOf(run, row) {
  if (!run.replicates || row.text("status") !== "ok") return [];
  const heading = element("h4", {}, "Each replicate's mean, at size factor 1");
  const means = run.replicates.means.find(([gene]) => gene === row.text("gene"))?.[1];
  if (!means) return [heading, element("p", { class: "quiet" }, "Left out for room. `burstfit plot` draws them.")];
  const sides = [row.text("group_a"), row.text("group_b")];
  const replicates = run.replicates.rows
    .map(({ name, group, within = "" }, place) => ({ name, within, side: sides.indexOf(group), mean: means[place] }))
    .filter(({ within, side, mean }) => within === row.text("within") && side >= 0 && mean !== null);
  if (!replicates.length) return [];
  const values = sides.map((label, place) => {
    const own = replicates.filter(({ side }) => side === place);
    return element("p", {}, `${label}: ${own.map(({ name, mean }) => `${name} ${rounded(mean)}`).join(", ")}`);
  });
  const figure = element("figure", { id: "replicates" }, replicateChart(replicates, sides));
  figure.append(element("figcaption", {}, ...values));
  return [heading, figure];
}

function everyColumnOf(run, row) {
  const entries = run.columns
    .filter((column) => row.text(column))
    .flatMap((column) => [element("dt", {}, column), element("dd", {}, row.text(column))]);
  return element("details", {}, element("summary", {}, "Every column"), element("dl", {}, ...entries));
}
