// Users' text only ever becomes text nodes.
const make = (tag, properties, ...children) => {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children.flat());
  return element;
};
const fixed = (value) => (value == null ? "–" : value.toFixed(3));
const count = (value) => value.toLocaleString("en");

function chooser(data, at, text = data.names[at]) {
  const button = make("button", { className: "choose" }, make("bdi", {}, text));
  button.dataset.c = at;
  return button;
}

function partners(data, at, own) {
  const [mine, others, rows] = [data.mistakes[own], data.mistakes[1 - own], data.mistakes[2]];
  const found = mine.flatMap((owner, cell) => (owner === at ? [[others[cell], rows[cell]]] : []));
  found.sort((a, b) => b[1] - a[1]);
  const nothing = !data.sets ? "no class" : own ? "wrongly added" : "missed";
  const lines = found.slice(0, 6).map(([other, n]) => [other < 0 ? nothing : chooser(data, other), `: ${count(n)}`]);
  const rest = found.slice(6).reduce((sum, [, n]) => sum + n, 0);
  if (rest) lines.push(`${found.length - 6} more: ${count(rest)}`);
  return lines.length ? lines : ["None."];
}

function describe(data, at) {
  const of = (key) => data[key]?.[at] ?? null;
  const when = (key, line) => (of(key) === null ? [] : [line()]);
  const part = (title, lines, className = "") =>
    lines.length ? [make("div", { className }, make("h4", {}, title), lines.map((line) => make("p", {}, line)))] : [];
  const bars = (of("history") ?? []).map((recall, run) =>
    make("i", { title: `${data.dates[run]}: ${fixed(recall)}`, style: `height: ${recall === null ? 0 : 2 + 98 * recall}%` }),
  );
  const kind = of("excluded") ? ", excluded" : of("rare") ? ", rare" : "";
  return [
    ...part("Findings", data.findings[at] ?? [], "wide"),
    ...part("Scores", [
      `${count(of("support"))} rows${kind}; predicted on ${count(of("predicted"))}`,
      `Recall ${fixed(of("recall"))}` + when("low", () => ` (95%: ${fixed(of("low"))} to ${fixed(of("high"))})`),
      ...when("recall_floor", () => `Its floor is ${fixed(of("recall_floor"))}`),
      `Precision ${fixed(of("precision"))}, F1 ${fixed(of("f1"))}`,
      ...when("roc_auc", () => `ROC AUC ${fixed(of("roc_auc"))}, average precision ${fixed(of("average_precision"))}`),
      ...when("recall_before", () => `Baseline recall ${fixed(of("recall_before"))}; a drop of ${fixed(of("tolerance"))} is allowed`),
      ...when("lost", () => `${count(of("lost"))} rows lost, ${count(of("gained"))} gained`),
      ...when("tolerance", () =>
        of("smallest_drop") === null ? "Too few rows to show even its total loss" : `A fall of ${fixed(of("smallest_drop"))} would show`,
      ),
    ]),
    ...part("Its rows went to", partners(data, at, 0)),
    ...part("Mistaken for it", partners(data, at, 1)),
    ...part("Examples", data.examples[at] ?? [], "wide"),
    ...(bars.length > 1 ? part(`Recall, 0 to 1, from ${data.dates[0]} to ${data.dates.at(-1)}`, [make("span", { className: "spark" }, bars)]) : []),
  ];
}

for (const panel of document.querySelectorAll(".panel")) {
  const main = panel.closest("main");
  const data = JSON.parse(panel.nextElementSibling.textContent);
  const dots = [...main.querySelectorAll(".chart [data-c]")].reverse();
  const chart = dots[0]?.closest("svg");
  const ring = document.createElementNS(chart?.namespaceURI ?? "", "circle");
  let chosen = null;
  let opener = null;

  function choose(at) {
    chosen = at;
    for (const element of main.querySelectorAll("tr[data-c], text[data-c]")) element.classList.toggle("chosen", +element.dataset.c === at);
    const box = dots.find((dot) => +dot.dataset.c === at)?.getBBox();
    ring.remove();
    if (box) {
      for (const [name, value] of Object.entries({ class: "ring", r: 11, cx: box.x + box.width / 2, cy: box.y + box.height / 2 })) ring.setAttribute(name, value);
      chart.append(ring);
    }
    panel.hidden = at === null;
    if (at === null) return opener?.focus?.({ preventScroll: true });
    const close = make("button", { onclick: () => choose(null) }, "Close");
    panel.replaceChildren(close, make("h3", {}, make("bdi", {}, data.names[at])), make("div", {}, describe(data, at)));
    const row = main.querySelector(".classes .chosen");
    const scroller = row?.closest(".scroll");
    if (row && !row.contains(opener)) scroller.scrollTop += row.getBoundingClientRect().top - scroller.getBoundingClientRect().top - 64;
  }

  main.querySelector(".hint").hidden = false;
  for (const row of main.querySelectorAll("tr[data-c]")) row.cells[0].replaceChildren(chooser(data, row.dataset.c));
  for (const item of main.querySelectorAll("li[data-c]")) {
    item.lastElementChild.append(" ", chooser(data, item.dataset.c, "All about it"));
    delete item.dataset.c;
  }
  main.addEventListener("click", (event) => {
    const target = event.target.closest("[data-c]");
    if (!target) return;
    if (!panel.contains(target)) opener = target;
    choose(+target.dataset.c);
    panel.focus({ preventScroll: true });
  });
  addEventListener("keydown", (event) => event.key === "Escape" && chosen !== null && choose(null));
  if (chart) chart.tabIndex = 0;
  chart?.addEventListener("keydown", (event) => {
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (!step) return;
    event.preventDefault();
    opener = chart;
    choose(+dots.at((dots.findIndex((dot) => +dot.dataset.c === chosen) + step) % dots.length).dataset.c);
  });

  // The table holds the worst 2,000 classes, and the search finds the others too.
  const search = main.querySelector(".classes input");
  const listed = new Set([...main.querySelectorAll(".classes tr[data-c]")].map((row) => +row.dataset.c));
  const beyond = make("p", { className: "beyond" });
  search?.nextElementSibling.after(beyond);
  search?.addEventListener("input", () => {
    const matches = matcher(search.value);
    const found = search.value ? [...data.names.keys()].filter((at) => !listed.has(at) && matches(data.names[at])) : [];
    found.sort((a, b) => data.names[a].length - data.names[b].length);
    beyond.replaceChildren(...found.slice(0, 20).map((at) => chooser(data, at)));
  });
}
