// The grid: pages of crops, or the contact sheet. A page keeps its crops until the user turns it.

import { $, clamp, html, number, tail } from "./dom.js";
import { crop, load, pictureAddress, shape, whole, windowAround } from "./pictures.js";
import { get, post } from "./server.js";
import { absorb, busy, drawers, inList, marksOf, page, place, refreshers, state } from "./state.js";

export const GLANCE = 300; // ms that a page must have been on the screen before all of it can be judged at once
export const SIGNS = { yes: "✓", unsure: "?", no: "✕" };
export const WORDS = { yes: "Confirmed", unsure: "Unsure", no: "Rejected", deleted: "Deleted" };
const EMPTY = {
  upcoming: "Nothing is left to review here.",
  unchecked: "Every annotation has been checked.",
  alike: "No look-alikes are left, or the detections are still being described.",
  sightings: "Confirmed animals are grouped here by individual.",
};

let tiles = new Map(); // by what they show
export const tileAt = (index) => $("#grid").children[index];
const cropSize = () => (place.tile * devicePixelRatio > 320 ? 640 : 320);
const learns = () => ["upcoming", "alike"].includes(place.view);

export function caption({ score, quality, reshaped }) {
  return score?.toFixed(2) ?? (reshaped ? "corrected" : (quality?.toFixed(2) ?? "added"));
}

// A page always fits the window, so "the rest of this page" is never out of sight.
function measure(aspect = 1) {
  const { clientWidth, clientHeight } = $("#grid");
  const columns = clamp(Math.round(clientWidth / place.tile / Math.sqrt(aspect)), 1, 20);
  const rows = clamp(Math.round(clientHeight / (clientWidth / columns / aspect + 26)), 1, 20);
  return { columns, rows, aspect: clamp((clientWidth / columns - 14) / (clientHeight / rows - 31), 0.6, 1.6) };
}

function ask(start, without) {
  const size = measure();
  const body = { name: place.view, count: size.columns * size.rows, start, without, like: place.like ?? "" };
  return post("list", { ...body, label: place.filter || null }).then((answer) => ({ ...answer, ...size }));
}

async function fetchPage(start = 0, without = []) {
  const { keys, columns, rows, aspect, total, numbers, sightings } = absorb(await ask(start, without));
  return { keys, columns, rows, aspect, start, total, without, numbers, sightings };
}

export async function startList({ start, without } = {}) {
  Object.assign(place, { pages: [await fetchPage(start, without)], page: 0, at: 0 });
  arrived();
}

export async function showPage(index, at = 0) {
  absorb(await post("marks", { keys: place.pages[index].keys }));
  Object.assign(place, { page: index, at });
  arrived();
}

// Returns whether there was a page to turn to. One that lies ahead, with no verdict on it, is ordered anew.
export async function turnList(forward) {
  const index = place.page + (forward ? 1 : -1);
  if (index < 0) return false;
  if (!forward || marksOf(place.pages[index]?.keys).some((mark) => mark.verdict)) {
    await showPage(index);
    return true;
  }
  const next = await fetchPage(...following());
  if (!next.keys.length) return false;
  place.pages.splice(++place.page, Infinity, next);
  place.at = 0;
  arrived();
  return true;
}

// Where the next page starts: after those of this one that are still in the list.
function following() {
  const verdict = { yes: "yes", sightings: "yes", unsure: "unsure", no: "no" }[place.view] ?? null;
  const listed = marksOf(page().keys).filter((mark) => mark.verdict === verdict);
  return [page().start + listed.length, learns() ? [...page().without, ...listed.map((mark) => mark.rank)] : []];
}

// The page counts as busy until it has been on the screen for a glance. Then the likely next one is fetched ahead.
function arrived() {
  const shown = page();
  const wanted = () => shown === page() && inList();
  const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));
  async function settle() {
    do await pause(30);
    while (wanted() && $("#grid .crop:not([data-state])"));
    await pause(GLANCE);
  }
  busy(settle()).then(async () => {
    if (!wanted() || place.view === "sightings") return;
    const { marks } = await ask(...following()).catch(() => ({ marks: [] }));
    for (const { frame, place } of marks)
      load(pictureAddress(frame, windowAround(frame, place, shown), cropSize()), { priority: -1, wanted });
  });
}

export async function showSheet(cursor = place.cursor) {
  const size = measure(4 / 3);
  const count = size.columns * size.rows;
  place.cursor = clamp(cursor, 0, state.status.frames - 1);
  const start = place.cursor - (place.cursor % count);
  state.sheet = { ...absorb(await get("frames", { start, count })), ...size, start };
}

const fileName = (frame) => frame.name.split("/").at(-1);

function markTile(mark, index) {
  const choice = (verdict) =>
    html(
      "button",
      {
        class: verdict,
        title: WORDS[verdict],
        tabindex: -1,
        "data-action": "judge",
        "data-key": `${index} ${verdict}`,
      },
      SIGNS[verdict],
    );
  const picture = crop(
    mark.frame,
    windowAround(mark.frame, mark.place, page()),
    cropSize(),
    [shape({ ...mark, verdict: null })],
    1,
  );
  const sighting = page().numbers?.[mark.key];
  const name = state.status.classes.length > 1 ? mark.label : fileName(mark.frame);
  const lead = sighting ? `No. ${sighting}` : caption(mark);
  return html(
    "figure",
    { class: sighting % 2 ? "tile odd" : "tile", "data-index": index },
    picture,
    html("div", { class: "choices" }, ...Object.keys(SIGNS).map(choice)),
    html("figcaption", {}, html("b", {}, mark.track ? `▶ ${lead}` : lead), tail(name, mark.frame.name)),
  );
}

function frameTile(frame, marks, index) {
  return html(
    "figure",
    { class: "tile", "data-index": index },
    crop(
      frame,
      whole(frame),
      cropSize(),
      marks.map((mark) => shape(mark)),
      1,
    ),
    html("figcaption", {}, tail(fileName(frame), frame.name), html("b", {}, marks.length ? number(marks.length) : "")),
  );
}

// What each tile shows, how to make it, and its verdict.
function contents() {
  if (inList()) {
    return marksOf(page().keys).map((mark, index) => ({
      shows: [index, mark.key, mark.place, mark.outline, mark.label, page().numbers?.[mark.key], cropSize()],
      make: () => markTile(mark, index),
      verdict: mark.verdict,
      current: index === place.at,
      joining: mark.key === state.joining,
    }));
  }
  if (place.view !== "frames") return [];
  const animals = Map.groupBy(marksOf(state.sheet.keys), (mark) => mark.frame.number);
  return state.sheet.frames.map((frame, index) => {
    const marks = animals.get(frame.number) ?? [];
    const shows = [frame.number, index, marks.map((mark) => [mark.place, mark.verdict]), cropSize()];
    return {
      shows,
      make: () => frameTile(frame, marks, index),
      verdict: frame.finished && "yes",
      current: frame.number === place.cursor,
    };
  });
}

function drawGrid() {
  const [old, grid] = [tiles, $("#grid")];
  if (state.open && place.view === "frames") return;
  tiles = new Map();
  for (const { shows, make, verdict, current, joining } of contents()) {
    const id = JSON.stringify(shows);
    const node = old.get(id) ?? make();
    node.dataset.verdict = verdict || "";
    node.setAttribute("aria-current", current);
    node.classList.toggle("joining", Boolean(joining));
    tiles.set(id, node);
  }
  const nodes = [...tiles.values()];
  if (nodes.length !== grid.children.length || nodes.some((node, index) => node !== grid.children[index]))
    grid.replaceChildren(...nodes);
  const { columns, rows } = (inList() ? page() : state.sheet) ?? {};
  grid.style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
  grid.dataset.empty = !inList()
    ? ""
    : place.pages.length
      ? (EMPTY[place.view] ?? "Nothing has this verdict yet.")
      : "Looking…";
}

drawers.push(drawGrid);
refreshers.push(async () => {
  if (place.view === "frames" && !state.open) await showSheet();
  else if (inList()) absorb(await post("marks", { keys: page().keys }));
});
