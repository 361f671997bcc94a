"use strict";
const svg = document.querySelector("svg");
const readout = document.getElementById("status");
const hint = readout.textContent;
const links = JSON.parse(document.getElementById("links").textContent);

// Each cell has at most one parent, the cell that it was copied from.
const elements = new Map();
for (const element of svg.querySelectorAll("[data-index]")) {
  const { tensor, block, index } = element.dataset;
  elements.set(`${tensor ?? block}[${index}]`, element);
}
const cells = links.cells.map(([tensor, index]) => ({
  name: `${tensor}${links.gradient ? ".grad" : ""}[${index.replaceAll(",", ", ")}]`,
  element: elements.get(`${tensor}[${index}]`),
  children: [],
}));
links.cells.forEach(([, , parent], i) => {
  cells[i].parent = cells[parent];
  cells[parent]?.children.push(cells[i]);
});
const cellOf = new Map(cells.map((cell) => [cell.element, cell]));

// The cell's ancestors, itself, and each generation of its descendants.
function generations(cell) {
  const found = [[cell]];
  for (let up = cell.parent; up; up = up.parent) found.unshift([up]);
  for (let down = cell.children; down.length; down = down.flatMap((c) => c.children)) {
    found.push(down);
  }
  return links.gradient ? found.reverse() : found;
}

function light(cell) {
  for (const element of svg.querySelectorAll(".lit")) element.classList.remove("lit");
  svg.classList.toggle("tracing", Boolean(cell));
  const found = cell ? generations(cell) : [];
  for (const each of found.flat()) each.element.classList.add("lit");
  const names = (some) => some.slice(0, 4).map((c) => c.name).join(", ") + (some[4] ? ", ..." : "");
  readout.textContent = cell ? found.map(names).join(" \u2192 ") : hint;
}

svg.addEventListener("pointerover", (event) => {
  light(cellOf.get(event.target.closest("[data-index]")));
});
svg.addEventListener("pointerleave", (event) => {
  if (event.pointerType !== "touch") light(undefined);
});

const steps = [...svg.querySelectorAll("[data-step]")];
const last = steps.length - 1;
let shown = null; // every step

function show(step) {
  shown = step === null ? null : Math.max(0, Math.min(step, last));
  steps.forEach((group, i) => group.classList.toggle("later", shown !== null && i > shown));
  document.getElementById("position").textContent = shown === null ? "" : `${shown} / ${last}`;
  document.getElementById("previous").disabled = shown === 0;
  document.getElementById("next").disabled = shown === last;
  if (shown !== null) steps[shown].scrollIntoView({ block: "nearest" });
}

if (document.querySelector("nav")) {
  const previous = () => show((shown ?? last) - 1);
  const next = () => show((shown ?? -1) + 1);
  document.getElementById("previous").addEventListener("click", previous);
  document.getElementById("next").addEventListener("click", next);
  document.getElementById("all").addEventListener("click", () => show(null));
  document.addEventListener("keydown", (event) => {
    if (event.key === "ArrowLeft") previous();
    if (event.key === "ArrowRight") next();
  });
}
