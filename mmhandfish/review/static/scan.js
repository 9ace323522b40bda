// The page for a scan: a grid of crops by score, and the whole frame.

import { $, act, address, bind, clamp, get, html, job, number, post, remember, remembered } from "./common.js";
import { showFilters, svg, toast, watch } from "./common.js";
import { Viewer, centre, crop, dot, longSide, pictureAddress, rectangle, whole, windowAround } from "./pictures.js";
import "./push.js";

const WORDS = { yes: "Confirmed", no: "Rejected", unsure: "Unsure" };
const SIGNS = { yes: "✓", no: "✕", unsure: "?" };
const FILTERS = ["all", "yes", "unsure", "no"];
const CONTEXT = 1.9; // a crop's side, in box sides
const CROP_SIZE = 448;
remember({ filter: "all", label: null, tile: 190, at: null, ...remembered });

let page = { marks: [], at: 0, start: 0, total: 0 }; // `at` is the cursor's place in the list
let columns, count;
let open = null; // the whole frame while it is shown: {frame, marks, near, key of the chosen mark}
let tiles = new Map();

const current = () => page.marks[page.at - page.start];
const chosen = () => (open ? open.marks.find((mark) => mark.key === open.key) : current());
const reference = (mark) => mark.rank ?? mark.key;
const scoreOf = (mark) => (mark.score === null ? "added" : mark.score.toFixed(2));
const shape = (mark, kind) => (mark.place.length === 4 ? rectangle(mark.place, { class: kind }) : dot(mark.place, kind));
const cropWindow = (mark) => windowAround(mark.frame, mark.place, CONTEXT);
const fetchPage = (at) =>
  get("page", { at, count, label: remembered.label, verdict: remembered.filter === "all" ? null : remembered.filter });

// The page always fits the window, so "the rest of this page" is never out of sight.
function measure() {
  const { clientWidth, clientHeight } = $("#grid");
  columns = clamp(Math.round(clientWidth / remembered.tile), 1, 20);
  const rows = clamp(Math.round(clientHeight / (clientWidth / columns + 26)), 1, 20);
  count = columns * rows;
  $("#grid").style.gridTemplate = `repeat(${rows}, minmax(0, 1fr)) / repeat(${columns}, minmax(0, 1fr))`;
}

async function load(at = page.at) {
  const before = page.start;
  page = await fetchPage(at);
  if (open) open = { ...open, ...(await get(`frame/${open.frame.number}`)) };
  draw();
  if (page.start !== before || !loadAhead.started) loadAhead().catch(() => {});
}

// One picture at a time, which leaves the browser's other connections free for decisions.
async function loadAhead() {
  const start = page.start;
  loadAhead.started = true;
  await Promise.allSettled([...$("#grid").querySelectorAll("img")].map((image) => image.decode()));
  for (const mark of start + count < page.total ? (await fetchPage(start + count)).marks : []) {
    if (page.start !== start) return;
    await html("img", { src: pictureAddress(mark.frame, cropWindow(mark), CROP_SIZE) }).decode();
  }
}

async function goTo(at) {
  at = clamp(at, 0, Math.max(page.total - 1, 0));
  if (at < page.start || at >= page.start + page.marks.length) await load(at);
  page.at = at;
  if (open && current()) await openFrame(current().frame.number, current().key);
  draw();
}

function tile(mark, place) {
  const pick = (then) => () => act(() => goTo(place).then(then));
  const choice = (verdict) =>
    html("button", { class: verdict, title: WORDS[verdict], tabindex: -1, onclick: pick(() => decide(verdict, false)) }, SIGNS[verdict]);
  const picture = crop(mark.frame, cropWindow(mark), CROP_SIZE, shape(mark, "box"));
  picture.addEventListener("click", pick());
  picture.addEventListener("dblclick", pick(toggleFrame));
  const name = job.classes.length > 1 ? mark.label : mark.frame.name.split("/").at(-1);
  return html(
    "figure",
    { class: "tile" },
    picture,
    html("div", { class: "choices" }, ...["yes", "unsure", "no"].map(choice)),
    html("figcaption", {}, html("b", {}, scoreOf(mark)), html("span", { title: mark.frame.name }, name)),
  );
}

function draw() {
  remember({ at: page.at });
  const old = tiles;
  tiles = new Map();
  page.marks.forEach((mark, index) => {
    const id = `${page.start + index} ${remembered.enhance} ${mark.key}`;
    const node = old.get(id) ?? tile(mark, page.start + index);
    node.dataset.verdict = mark.verdict ?? "";
    node.ariaCurrent = mark === current();
    tiles.set(id, node);
  });
  if (`${[...old.keys()]}` !== `${[...tiles.keys()]}`) $("#grid").replaceChildren(...tiles.values());
  $("#grid").dataset.empty = remembered.filter === "all" ? "The scan found nothing here." : "Nothing has this verdict yet.";
  showFilters({ all: job.detections, ...page.counts }, remembered.filter);
  const last = page.start + page.marks.length;
  $("#range").textContent = page.total ? `${number(page.start + 1)}–${number(last)} of ${number(page.total)}` : "";
  document.body.classList.toggle("framed", open !== null);
  drawDetails();
  if (open) drawFrame();
}

function drawDetails() {
  const mark = chosen();
  const frame = open?.frame ?? mark?.frame;
  const facts = {
    Score: mark && scoreOf(mark) + (mark.rank === null ? "" : ` · rank ${number(mark.rank + 1)}`),
    Size: mark?.place.length === 4 && `${Math.round(mark.place[2] - mark.place[0])} × ${Math.round(mark.place[3] - mark.place[1])} px`,
    Frame: frame?.name,
    Position: frame?.lat != null && `${frame.lat.toFixed(5)}, ${frame.lon.toFixed(5)}`,
  };
  $("#name").textContent = mark?.label ?? "Nothing chosen";
  Object.assign($("#verdict"), { textContent: WORDS[mark?.verdict] ?? "", className: `pill ${mark?.verdict}` });
  const given = Object.entries(facts).filter(([, value]) => value);
  $("#facts").replaceChildren(...given.flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
  // Beside the grid this is the whole frame, and beside the whole frame it is the crop.
  const id = mark ? `${!open} ${remembered.enhance} ${mark.key}` : "";
  if ($("#preview").dataset.shows === id) return;
  $("#preview").dataset.shows = id;
  $("#preview").replaceChildren(mark ? crop(frame, open ? cropWindow(mark) : whole(frame), 640, shape(mark, "box")) : "");
}

// A detector gives up to a hundred boxes a frame. Only those with a verdict, or near the cursor's score, are drawn.
function visibleMarks() {
  const floor = (current()?.score ?? open.marks[0]?.score ?? 0) * 0.7;
  return open.marks.filter((mark, index) => mark.verdict || mark === chosen() || (index < 10 && mark.score >= floor));
}

function drawFrame() {
  const shapes = visibleMarks().map((mark) => {
    const [x, y] = mark.place;
    const words = [SIGNS[mark.verdict], job.classes.length > 1 && mark.label, scoreOf(mark)].filter(Boolean).join(" ");
    const kind = `mark ${mark.verdict ?? ""} ${mark === chosen() ? "chosen" : ""}`;
    return svg("g", { class: kind }, shape(mark, "halo"), shape(mark, "box"), svg("text", { x, y, dy: "-0.7em" }, words));
  });
  viewer.show(open.frame, shapes);
  const id = `${open.frame.number} ${remembered.enhance}`;
  if ($("#near").dataset.shows === id) return;
  $("#near").dataset.shows = id;
  const neighbour = (frame) =>
    html(
      "button",
      { "aria-current": frame.number === open.frame.number, title: frame.name, onclick: () => act(() => visit(frame.number)) },
      crop(frame, whole(frame), 240),
      html("span", {}, frame.name.split("/").at(-1)),
    );
  $("#near").replaceChildren(...open.near.map(neighbour));
}

async function openFrame(frameNumber, key) {
  const same = open?.frame.number === frameNumber;
  open = { ...(await get(`frame/${frameNumber}`)), key };
  draw();
  if (!same) viewer.fit();
}

// A neighbour has no chosen mark, so a key cannot decide about something that is out of sight.
async function visit(frameNumber) {
  const near = open?.near.some((frame) => frame.number === frameNumber);
  if (near) await openFrame(frameNumber, frameNumber === current()?.frame.number ? current().key : null);
}

async function toggleFrame() {
  if (!open) return current() && openFrame(current().frame.number, current().key);
  open = null;
  draw();
}

async function decide(verdict, advance = true) {
  const mark = chosen();
  if (!mark) return toast("Choose a box first: click it, or press B");
  const [atCursor, total] = [mark.key === current()?.key, page.total];
  await post("decide", { marks: [reference(mark)], verdict });
  await load();
  if (atCursor && advance) await goTo(page.at + (page.total === total));
}

async function rejectRest() {
  if (open) return toast("Go back to the grid to reject the rest of its page");
  const seen = [...tiles.values()].map((node) => node.firstChild.dataset.state);
  const rest = page.marks.filter((mark) => !mark.verdict);
  const shown = rest.filter((mark) => seen[page.marks.indexOf(mark)] === "loaded");
  if (seen.includes(undefined)) return toast("Wait for the pictures of this page");
  const rejected = await post("decide", { marks: shown.map(reference), verdict: "no", overrule: false });
  const left = rest.length > shown.length ? `, and left ${rest.length - shown.length} without a picture` : "";
  toast(`Rejected ${rejected}${left}. Z takes it back`);
  await load(page.start + count);
}

async function undo() {
  const { marks, at } = await post("undo", {}, { label: remembered.label });
  if (!marks.length) return toast("Nothing to undo in this tab");
  toast(marks.length > 1 ? `Took back ${marks.length} verdicts` : `Took back: ${WORDS[marks[0].verdict].toLowerCase()}`);
  await load(remembered.filter === "all" && at !== null ? at : page.at);
  if (open) await openFrame(marks[0].frame.number, marks[0].key);
}

async function add(frame, place) {
  const mark = await post("add", { frame: frame.number, label: $("#adding").value, place });
  toast(`Added: ${mark.label}. Z takes it back`);
  await load();
}

function click(point, event) {
  const holds = ({ place }) =>
    viewer.touches(point, centre(place)) ||
    (point[0] >= place[0] && point[1] >= place[1] && point[0] <= place[2] && point[1] <= place[3]);
  const under = visibleMarks().filter((mark) => holds(mark) && mark.verdict !== "no");
  const [smallest] = under.sort((one, other) => longSide(one.place) - longSide(other.place));
  const { frame } = open;
  if (event.button || viewer.node.dataset.state !== "loaded") return;
  if (!smallest || event.shiftKey) return act(() => add(frame, point));
  open.key = smallest.key;
  draw();
}

const viewer = new Viewer($("#viewer"), {
  draws: false,
  onClick: click,
  onBox: (box) => act(() => add(viewer.frame, box)),
});

async function show(values, at) {
  remember(values);
  open = null;
  document.body.classList.remove("framed");
  measure();
  await load(at);
}

function zoom(key) {
  const factor = key === "-" ? 1 / 1.3 : 1.3;
  if (open) return viewer.step(factor ** 2, chosen()?.place);
  return show({ tile: clamp(remembered.tile * factor, 100, 700) });
}

function arrow(key) {
  const sideways = { "←": -1, "→": 1 }[key];
  if (open && sideways) return visit(open.frame.number + sideways);
  return goTo(page.at + (sideways ?? (key === "↑" ? -1 : 1) * (open ? 1 : columns)));
}

function nextBox() {
  if (!open) return;
  const marks = visibleMarks();
  open.key = marks[(marks.indexOf(chosen()) + 1) % marks.length]?.key;
  draw();
}

bind(
  {
    yes: { keys: ["Y"], help: "Yes, it is this animal", run: () => decide("yes") },
    no: { keys: ["N"], help: "No", run: () => decide("no") },
    unsure: { keys: ["U"], help: "Unsure", run: () => decide("unsure") },
    rest: { keys: ["R"], help: "Reject the rest of this page, and turn it", run: rejectRest },
    undo: { keys: ["Z"], help: "Undo this tab's last decision", run: undo },
    move: { keys: ["←", "→", "↑", "↓"], help: "Move. In a frame: ← → its neighbours, ↑ ↓ the ranking", run: arrow, repeats: true },
    turn: { keys: ["PageUp", "PageDown"], help: "Turn the page", run: (key) => goTo(page.start + (key === "PageUp" ? -count : count)), repeats: true },
    ends: { keys: ["Home", "End"], help: "The best detection, or the first without a verdict", run: (key) => show({}, key === "Home" ? 0 : null) },
    frame: { keys: ["Space", "F"], help: "The whole frame and its neighbours, and back", run: toggleFrame },
    close: { keys: ["Esc"], run: () => open && toggleFrame() },
    box: { keys: ["B"], help: "The frame's next box", run: nextBox },
    zoom: { keys: ["+", "-"], help: "Zoom the frame, or resize the crops", run: zoom, repeats: true },
    plus: { keys: ["="], run: zoom, repeats: true },
    fit: { keys: ["0"], help: "Fit the frame", run: () => open && viewer.fit() },
    filter: {
      keys: ["1", "2", "3", "4"],
      help: "All, confirmed, unsure, rejected",
      run: (key) => show({ filter: FILTERS[key - 1] ?? key }, null),
    },
    export: { keys: ["X"], help: "Export or push the confirmed animals", run: () => $("#export").showModal() },
  },
  draw,
);

for (const link of document.querySelectorAll("a[download]")) link.href = address(`export/${link.download}`);
for (const select of [$("#label"), $("#adding")]) {
  select.append(...job.classes.map((name) => html("option", { value: name }, name)));
  select.closest("label").hidden = job.classes.length < 2;
  select.addEventListener("change", () => select.blur());
}
$("#label").value = remembered.label ?? "";
$("#label").addEventListener("change", ({ target }) => act(() => show({ label: target.value || null }, null)));
let resizing;
addEventListener("resize", () => {
  clearTimeout(resizing);
  resizing = setTimeout(() => act(() => (measure(), load())), 150);
});
act(() => show({}, remembered.at));
watch(() => page.revision, load);
