// The page can be read without this. It adds zoom, highlighting, filters and the theme switch.
"use strict";
const one = (selector) => document.querySelector(selector);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = (root.dataset.theme ?? system) === "dark" ? "light" : "dark";
}

function enableZoom(canvas, diagram) {
  const LEAST_LEGIBLE = 0.8;
  const { width, height } = diagram.viewBox.baseVal;
  let scale = 1;
  const fitting = () => {
    const room = parseFloat(getComputedStyle(canvas).maxHeight);
    return Math.min(1.1, (canvas.offsetWidth - 1) / width, (room - 1) / height);
  };
  // The point at x, y of the window onto the diagram stays where it is.
  const zoom = (wanted, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) => {
    const factor = Math.min(Math.max(wanted, Math.min(fitting(), 0.3)), 2.5) / scale;
    const [left, top] = [(canvas.scrollLeft + x) * factor - x, (canvas.scrollTop + y) * factor - y];
    scale *= factor;
    diagram.setAttribute("width", width * scale);
    diagram.setAttribute("height", height * scale);
    canvas.scrollTo(left, top);
  };
  for (const button of all("[data-zoom]")) {
    const { zoom: step } = button.dataset;
    button.onclick = () => zoom(step === "fit" ? fitting() : scale * step);
  }
  canvas.addEventListener("wheel", (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const frame = canvas.getBoundingClientRect();
    zoom(scale * 0.998 ** event.deltaY, event.clientX - frame.x, event.clientY - frame.y);
  }, { passive: false });

  // What is too large to read whole opens on its worst table.
  zoom(Math.max(fitting(), LEAST_LEGIBLE));
  const worst = one(`.card[data-table="${one(".table").id.slice(1)}"]`).getBoundingClientRect();
  const frame = canvas.getBoundingClientRect();
  canvas.scrollBy(
    worst.x - frame.x + (worst.width - frame.width) / 2,
    worst.y - frame.y + (worst.height - frame.height) / 2,
  );
}

function enableDragging(canvas) {
  canvas.onpointerdown = (event) => {
    if (event.pointerType !== "mouse" || event.target.closest("a")) return;
    canvas.setPointerCapture(event.pointerId);
    canvas.classList.add("dragged");
  };
  canvas.onpointermove = (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) canvas.scrollBy(-event.movementX, -event.movementY);
  };
  canvas.onlostpointercapture = () => canvas.classList.remove("dragged");
}

// Pointing at a table fades all but its parents and children.
function enableHighlight(diagram) {
  const tablesOf = (link) => link.dataset.tables.split(" ");
  const [cards, links] = [all(".card", diagram), all(".link", diagram)];
  const highlight = (table) => {
    const near = links.filter((link) => tablesOf(link).includes(table));
    const tables = new Set([table, ...near.flatMap(tablesOf)]);
    links.forEach((link) => link.classList.toggle("near", near.includes(link)));
    cards.forEach((card) => card.classList.toggle("near", tables.has(card.dataset.table)));
    diagram.classList.toggle("focused", table !== undefined);
  };
  for (const type of ["pointerover", "focusin"]) {
    diagram.addEventListener(type, (event) => highlight(event.target.closest(".card")?.dataset.table));
  }
  for (const type of ["pointerleave", "focusout"]) diagram.addEventListener(type, () => highlight());
}

function filter() {
  const words = one("#search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const isChoosy = one("#only").checked;
  const matches = (text) => words.every((word) => text.toLowerCase().includes(word));
  for (const table of all(".table")) {
    const constraints = all(".constraint", table);
    for (const each of constraints) {
      const text = `${table.dataset.text} ${each.firstElementChild.textContent}`;
      each.hidden = !matches(text) || (isChoosy && !each.matches(".attention"));
    }
    const isWanted = matches(table.dataset.text) && !(isChoosy && table.matches(".pass"));
    table.hidden = !isWanted && constraints.every((each) => each.hidden);
    if (words.length > 0 || isChoosy) table.open = true;
  }
  one("#nothing").hidden = all(".table").some((table) => !table.hidden);
}

function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target?.matches("details")) return;
  if (target.closest("[hidden]")) {
    one("#search").value = "";
    one("#only").checked = false;
    filter();
  }
  target.closest(".table").open = target.open = true;
  target.scrollIntoView();
}

all("#theme, #zoom, #filters").forEach((control) => (control.hidden = false));
one("#theme").onclick = switchTheme;
if (one("#diagram")) {
  enableZoom(one("#canvas"), one("#diagram"));
  enableDragging(one("#canvas"));
  enableHighlight(one("#diagram"));
  one("#filters").oninput = filter;
  document.onclick = (event) => reveal(event.target.closest("a")?.getAttribute("href") ?? "");
  reveal(location.hash);
}
