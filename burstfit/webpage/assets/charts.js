// Scales, axes and the small charts of one gene, in SVG.

const MARGIN = { left: 52, right: 12, top: 10, bottom: 38 };
const GENE_CHART = { width: 400, height: 200 };

function shape(tag, attributes = {}, ...children) {
  return filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// The least and the greatest of the values.
function extent(values) {
  return values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [Infinity, -Infinity]);
}

// Multiples of 1, 2 or 5 times a power of ten.
function evenTicks(low, high, leastStep = 0) {
  const power = 10 ** Math.floor(Math.log10((high - low) / 6));
  const step = Math.max([1, 2, 5, 10].find((factor) => factor * power >= (high - low) / 6) * power, leastStep);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, place) => (first + place) * step);
}

function logTicks(low, high) {
  const decades = Math.log10(high / low);
  if (decades < 1) return evenTicks(low, high);
  const ticks = [];
  for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power += Math.ceil(decades / 7)) {
    ticks.push(...(decades < 2.5 ? [1, 2, 5] : [1]).map((factor) => factor * 10 ** power));
  }
  return ticks.filter((tick) => tick >= low && tick <= high);
}

// A function from a value to its pixel, with the `ticks` of its axis. `warp` may be a logarithm or a root.
function scale([low, high], [from, to], ticks, warp = (value) => value) {
  const pixel = (value) => from + ((warp(value) - warp(low)) / (warp(high) - warp(low))) * (to - from);
  return Object.assign(pixel, { ticks, from, to });
}

// A scale with some room on each side of the values. A linear one takes in zero.
function scaleAround(values, pixels, isLog) {
  const [low, high] = extent(isLog ? values.map(Math.log) : [0, ...values]);
  const room = 0.05 * (high - low) || 0.5;
  if (!isLog) return scale([low - room, high + room], pixels, evenTicks(low - room, high + room));
  const ends = [Math.exp(low - room), Math.exp(high + room)];
  return scale(ends, pixels, logTicks(...ends), Math.log);
}

// The pixels from left to right and from bottom to top that a chart of this size has for its data.
function plotArea({ width, height }) {
  return [[MARGIN.left, width - MARGIN.right], [height - MARGIN.bottom, MARGIN.top]];
}

// An empty chart with its two axes. `write` gives the text of a tick along the bottom.
function chart({ width, height }, x, y, xLabel, yLabel, write = rounded) {
  const text = (attributes, words) => shape("text", { "text-anchor": "middle", ...attributes }, words);
  const marks = [...x.ticks.map((tick) => `M${x(tick)},${y.from}v4`), ...y.ticks.map((tick) => `M${x.from},${y(tick)}h-4`)];
  return shape(
    "svg",
    { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": `${yLabel} against ${xLabel}` },
    shape("path", { class: "axis", d: `M${x.from},${y.to}V${y.from}H${x.to}${marks.join("")}` }),
    ...x.ticks.map((tick) => text({ x: x(tick), y: y.from + 16 }, write(tick))),
    ...y.ticks.map((tick) => text({ x: x.from - 6, y: y(tick) + 4, "text-anchor": "end" }, rounded(tick))),
    text({ x: (x.from + x.to) / 2, y: height - 5 }, xLabel),
    text({ transform: `translate(11,${(y.from + y.to) / 2}) rotate(-90)` }, yLabel),
  );
}

// Bars for the cells, and a line for the model. The square root keeps the tail visible beside a tall first bar.
function histogramChart({ caption, width, observed, predicted }) {
  const [across, up] = plotArea(GENE_CHART);
  const end = width * observed.length;
  const top = 1.05 * Math.max(1, ...observed, ...predicted);
  const x = scale([-0.5, end - 0.5], across, evenTicks(0, end - 1, 1));
  const heights = [0, 1 / 25, 1 / 4, 0.9].map((share) => Math.floor(Number((share * top).toPrecision(1))));
  const y = scale([0, top], up, [...new Set(heights)].filter((tick) => tick <= top), Math.sqrt);
  const edge = (bin) => x(bin * width - 0.5);
  const svg = chart(GENE_CHART, x, y, "Count (molecules)", `Cells${width > 1 ? ` per bin of ${width}` : ""} (√ scale)`);
  observed.forEach((cells, bin) => {
    const box = { x: edge(bin), y: y(cells), width: edge(1) - edge(0) - 0.5, height: y(0) - y(cells) };
    svg.append(shape("rect", { class: "observed", ...box }, shape("title", {}, `${cells} observed`)));
  });
  const steps = predicted.map((cells, bin) => `${edge(bin)},${y(cells)} ${edge(bin + 1)},${y(cells)}`);
  svg.append(shape("polyline", { class: "predicted", points: steps.join(" ") }));
  const key = predicted.length ? "Bars are observed, and the line is the model's prediction." : "";
  return element("figure", {}, svg, element("figcaption", {}, `${caption}. ${key}`));
}

// One estimate and its interval, on a scale that it shares with the gene's others.
function intervalChart([median, lower, upper], x, hasZero) {
  const svg = shape("svg", { viewBox: "0 0 90 16", "aria-hidden": "true" });
  if (hasZero) svg.append(shape("path", { class: "guide", d: `M${x(0)},0v16` }));
  svg.append(shape("path", { class: "range", d: `M${x(lower)},8H${x(upper)}` }));
  svg.append(shape("circle", { class: "point", cx: x(median), cy: 8, r: 3 }));
  return svg;
}

// Each replicate's mean on side 0 or 1, with a line between two of the same name.
function replicateChart(replicates, sides) {
  const [across, up] = plotArea(GENE_CHART);
  const x = scale([-0.5, 1.5], across, [0, 1]);
  const y = scaleAround(replicates.map(({ mean }) => mean), up, false);
  const svg = chart(GENE_CHART, x, y, "", "Mean (molecules per cell)", (side) => sides[side]);
  for (const { name, side, mean } of replicates) {
    const partner = replicates.find((other) => other.name === name && other.side > side);
    if (partner) svg.append(shape("path", { class: "axis", d: `M${x(0)},${y(mean)}L${x(1)},${y(partner.mean)}` }));
    svg.append(shape("circle", { class: "point", cx: x(side), cy: y(mean), r: 4 }, shape("title", {}, name)));
  }
  return svg;
}
