// The overview plot. Its points are on a canvas, since there may be tens of thousands; axes and names are SVG.

// Outlines of radius 1, by matplotlib's names for them.
const MARKERS = {
  o: "M-1,0a1,1 0 1 0 2,0a1,1 0 1 0 -2,0",
  s: "M-.9,-.9h1.8v1.8h-1.8z",
  v: "M-1.1,-.9h2.2L0,1.2z",
  "^": "M-1.1,.9h2.2L0,-1.2z",
  D: "M0,-1.2L1.2,0L0,1.2L-1.2,0z",
  P: "M-.4,-1.2h.8v.8h.8v.8h-.8v.8h-.8v-.8h-.8v-.8h.8z",
  X: "M0,-.5L.7,-1.2L1.2,-.7L.5,0L1.2,.7L.7,1.2L0,.5L-.7,1.2L-1.2,.7L-.5,0L-1.2,-.7L-.7,-1.2z",
};
const POOR_FIT_COLOUR = "#d55e00";
const REACH = 14; // in pixels: how near the pointer must be to a point

class Overview {
  constructor(run, choose) {
    this.run = run;
    this.layers = document.querySelector("#overview .layers");
    this.canvas = this.layers.querySelector("canvas");
    this.points = new Map(); // each row that can be drawn, with its two values
    for (const row of run.axes.length ? run.rows : []) {
      const values = run.axes.map((axis) => row.number(axis.column));
      const fit = values.every((value, side) => Number.isFinite(value) && (value > 0 || !run.axes[side].is_log));
      if (fit && run.markOfRow[row.place] >= 0) this.points.set(row, values);
    }
    this.rows = [];
    this.isShown = this.points.size > 1;
    if (!this.isShown) return;
    byId("overview").hidden = false;
    this.layOut();
    window.addEventListener("resize", () => this.layOut());
    this.layers.addEventListener("pointermove", (event) => this.point(this.chosen, this.nearest(event)));
    this.layers.addEventListener("click", (event) => {
      const row = this.nearest(event);
      if (row) choose(row);
    });
  }

  // The axes take in every row, so that they stay put as the filters change.
  layOut() {
    const width = this.layers.clientWidth;
    if (width === this.size?.width) return;
    this.size = { width, height: Math.min(0.85 * width, 380) };
    const values = [...this.points.values()];
    [this.x, this.y] = plotArea(this.size).map((pixels, side) =>
      scaleAround(values.map((point) => point[side]), pixels, this.run.axes[side].is_log),
    );
    const { x, y } = this;
    const svg = chart(this.size, x, y, ...this.run.axes.map((axis) => axis.label));
    if (this.run.axes.every((axis) => !axis.is_log)) {
      svg.append(shape("path", { class: "guide", d: `M${x(0)},${y.from}V${y.to}M${x.from},${y(0)}H${x.to}` }));
    }
    this.pointers = svg.appendChild(shape("g"));
    this.layers.replaceChildren(this.canvas, svg);
    this.pixels = new Map([...this.points].map(([row, [across, up]]) => [row, [x(across), y(up)]]));
    this.show(this.rows);
    this.point(this.chosen);
  }

  // Draw these rows, with the later marks on top.
  show(rows) {
    if (!this.isShown) return;
    this.rows = rows.filter((row) => this.points.has(row));
    const sharpness = Math.max(devicePixelRatio, 2);
    this.canvas.width = sharpness * this.size.width;
    this.canvas.height = sharpness * this.size.height;
    const pen = this.canvas.getContext("2d");
    const radiusAmong = (rows) => Math.min(Math.max(7 / rows.length ** 0.17, 1.5), 4.5); // so that a rare mark stands out
    const keys = [];
    const stamp = (own, marker, size, paint) => {
      const path = new Path2D(marker);
      for (const row of own) {
        const [across, up] = this.pixels.get(row);
        pen.setTransform(sharpness * size, 0, 0, sharpness * size, sharpness * across, sharpness * up);
        pen[paint](path);
      }
    };
    this.run.marks.forEach(({ label, colour, marker }, place) => {
      const own = this.rows.filter((row) => this.run.markOfRow[row.place] === place);
      const outline = MARKERS[marker] ?? MARKERS.o;
      Object.assign(pen, { fillStyle: colour, globalAlpha: own.length > 500 ? 0.5 : 0.85 });
      stamp(own, outline, radiusAmong(own), "fill");
      if (own.length) keys.push(legendKey(label, own.length, { d: outline, fill: colour }));
    });
    const poor = this.rows.filter((row) => row.fitsPoorly);
    Object.assign(pen, { strokeStyle: POOR_FIT_COLOUR, lineWidth: 0.2, globalAlpha: 0.85 });
    stamp(poor, MARKERS.o, 1.7 * radiusAmong(poor), "stroke");
    const ring = { d: MARKERS.o, fill: "none", stroke: POOR_FIT_COLOUR, "stroke-width": 0.25 };
    if (poor.length) keys.push(legendKey("Poor fit", poor.length, ring));
    byId("legend").replaceChildren(...keys);
  }

  // Ring and name the chosen row, and any that the pointer is over.
  point(chosen, hovered) {
    this.chosen = chosen;
    if (!this.isShown) return;
    const rows = [...new Set([chosen, hovered])].filter((row) => this.points.has(row));
    const pointers = rows.flatMap((row) => {
      const [across, up] = this.pixels.get(row);
      const isRight = across > this.size.width / 2;
      const place = { x: across + (isRight ? -11 : 11), y: up + 4, "text-anchor": isRight ? "end" : "start" };
      return [
        shape("circle", { class: "pointer", cx: across, cy: up, r: 7 }),
        shape("text", { class: "named", ...place }, row.title),
      ];
    });
    this.pointers.replaceChildren(...pointers);
  }

  nearest(event) {
    const box = this.layers.getBoundingClientRect();
    let best = { distance: REACH };
    for (const row of this.rows) {
      const [across, up] = this.pixels.get(row);
      const distance = Math.hypot(event.clientX - box.left - across, event.clientY - box.top - up);
      if (distance < best.distance) best = { distance, row };
    }
    return best.row;
  }
}

function legendKey(label, rows, look) {
  const key = shape("svg", { viewBox: "-1.3 -1.3 2.6 2.6", "aria-hidden": "true" }, shape("path", look));
  return element("li", {}, key, `${label} (${rows.toLocaleString("en-US")})`);
}
