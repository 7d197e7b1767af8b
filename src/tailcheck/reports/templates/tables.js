const order = new Intl.Collator("en", { numeric: true });
const valueOf = (text) => (text === "–" ? -Infinity : Number(text.replaceAll(",", "").split("–")[0] || NaN));
// "compromised card" finds card_compromised and Compromised-Card.
const plain = (text) => text.toLowerCase().normalize("NFKD").replace(/\p{M}/gu, "").replace(/[\s_./-]+/g, " ");
const matcher = (query) => {
  const words = plain(query).split(" ");
  return (name) => words.every((word) => plain(name).includes(word));
};

for (const table of document.querySelectorAll("table.sortable")) {
  const body = table.tBodies[0];
  const search = table.closest(".grid").querySelector("input");
  const names = table.matches(".t1") && table.tHead.rows[0].cells[1].textContent ? 2 : 1;
  if (search) search.hidden = false;
  search?.addEventListener("input", () => {
    const matches = matcher(search.value);
    for (const row of body.rows) row.hidden = ![...row.cells].slice(0, names).some((cell) => matches(cell.textContent));
    search.nextElementSibling.value = `${[...body.rows].filter((row) => !row.hidden).length} of ${body.rows.length} rows`;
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

addEventListener("beforeprint", () => document.querySelectorAll(".more").forEach((part) => (part.open = true)));
