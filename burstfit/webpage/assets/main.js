// Links the filters, the overview plot, the table and the chosen row.

const run = await unpack(byId("data").textContent);
const hasGenes = run.placeOf.has("gene");
byId("loading").hidden = true;
byId("explorer").hidden = false;
byId("gene").hidden = !hasGenes; // before the overview measures its width

const filters = new Filters(run);
const table = new Table(run, hasGenes ? chooseAndScroll : null);
const overview = new Overview(run, chooseAndScroll);

function choose(row) {
  showGene(run, row);
  table.point(row);
  overview.point(row);
}

// On a narrow screen, the panel stands below the table.
function chooseAndScroll(row) {
  choose(row);
  byId("gene").scrollTop = 0;
  if (getComputedStyle(byId("gene")).position !== "sticky") byId("gene").scrollIntoView();
}

function applyFilters() {
  const rows = filters.rows();
  table.show(rows);
  overview.show(rows);
  if (hasGenes && rows.length && !rows.includes(table.chosen)) choose(table.rows[0]);
}

function saveCsv() {
  // Excel takes a file for UTF-8 only if it starts with the byte-order mark.
  const href = URL.createObjectURL(new Blob(["\ufeff", asCsv(run, table.rows)], { type: "text/csv" }));
  element("a", { href, download: "burstfit.csv" }).click();
}

for (const field of byId("filters").querySelectorAll("input, select")) {
  field.addEventListener(field.matches("select") ? "change" : "input", applyFilters);
}
byId("filters").addEventListener("reset", () => setTimeout(applyFilters)); // The fields are cleared after the event.
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("search").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && hasGenes && table.rows.length) chooseAndScroll(table.rows[0]);
});
byId("save").addEventListener("click", saveCsv);
applyFilters();
performance.mark("ready");
