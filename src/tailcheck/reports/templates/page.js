const order = new Intl.Collator("en", { numeric: true });
const valueOf = (text) => (text === "–" ? -Infinity : Number(text.replaceAll(",", "").split("–")[0] || NaN));

for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  const count = table.parentElement.previousElementSibling;
  const search = count.matches("output") ? count.previousElementSibling : null;
  search?.addEventListener("input", () => {
    const wanted = search.value.toLowerCase();
    for (const row of body.rows) {
      row.hidden = ![...row.cells].some((cell) => cell.textContent.toLowerCase().includes(wanted));
    }
    count.value = `${[...body.rows].filter((row) => !row.hidden).length} of ${body.rows.length} rows`;
  });
  table.tHead.addEventListener("click", (event) => {
    const heading = event.target.closest("th");
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const text = (row) => row.cells[heading.cellIndex].textContent;
    const compare = (a, b) => valueOf(a) - valueOf(b) || order.compare(a, b);
    body.append(...[...body.rows].sort((a, b) => sign * compare(text(a), text(b))));
  });
}
