// The page for a conversion: outlines from the worst up, each to accept, reject or correct.

import { $, act, bind, clamp, get, html, number, post, remember, remembered } from "./common.js";
import { showFilters, svg, toast, watch } from "./common.js";
import { Viewer, centre, crop, dot, longSide, rectangle, windowAround } from "./pictures.js";

const WORDS = { accepted: "Accepted", corrected: "Corrected", rejected: "Rejected" };
const COUNT = 24;
const PAUSE = 250; // ms that the view must rest before the model is set to work
remember({ filter: "all", key: null, ...remembered });

let page = { items: [], at: 0, start: 0, total: 0 }; // `at` is the cursor's place in the list
let subject = {}; // what is known about the item in the viewer: key, others, candidates, seen
let tiles = new Map();
let resting;

const current = () => page.items[page.at - page.start];
const path = ({ outline }, kind) => svg("path", { class: kind, d: outline.map((polygon) => `M${polygon.join(" ")}Z`).join("") });
const shapes = (shape) => [path(shape, "outline"), rectangle(shape.box, { class: "around" })];
const hull = (...places) => {
  const values = places.flat();
  return [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(...values.filter((_, index) => index % 2 === axis))));
};
const picture = (item, shape) => crop(item.frame, windowAround(item.frame, shape.box, 1.5), 256, ...shapes(shape));
const promptOf = (item) => ({ positive: [item.point], negative: [], box: null, ...item.prompt });

async function load({ at = page.at, key } = {}) {
  page = await get("page", { at, key, count: COUNT, verdict: remembered.filter === "all" ? null : remembered.filter });
  draw();
}

async function goTo(at) {
  at = clamp(at, 0, Math.max(page.total - 1, 0));
  if (at < page.start || at >= page.start + COUNT) return load({ at });
  page.at = at;
  draw();
}

function draw() {
  const old = tiles;
  tiles = new Map();
  page.items.forEach((item, index) => {
    const place = page.start + index;
    const id = JSON.stringify([place, remembered.enhance, item.key, item.box, item.outline]);
    const node =
      old.get(id) ??
      html(
        "figure",
        { class: "tile", onclick: () => act(() => goTo(place)) },
        picture(item, item),
        html("figcaption", {}, html("b", {}, item.quality.toFixed(2)), html("span", { title: item.label }, item.label)),
      );
    node.dataset.verdict = item.verdict ?? "";
    node.ariaCurrent = item === current();
    tiles.set(id, node);
  });
  if (`${[...old.keys()]}` !== `${[...tiles.keys()]}`) $("#list").replaceChildren(...tiles.values());
  const all = Object.values(page.counts).reduce((sum, count) => sum + count, 0);
  const done = all - (page.counts.open ?? 0);
  showFilters({ all, ...page.counts }, remembered.filter);
  Object.assign($("progress"), { max: all || 1, value: done });
  $("#done").textContent = `${number(done)} of ${number(all)} reviewed`;
  $("#range").textContent = page.total ? `${number(page.at + 1)} of ${number(page.total)}` : "";
  drawItem();
}

function drawItem() {
  const item = current();
  const fresh = item?.key !== subject.key;
  if (fresh) subject = { key: item?.key, others: [] };
  remember({ key: item?.key });
  $("#viewer").hidden = !item;
  $("#name").textContent = item?.label ?? "Nothing here";
  Object.assign($("#verdict"), { textContent: WORDS[item?.verdict] ?? "", className: `pill ${item?.verdict}` });
  const facts = item ? { Quality: item.quality.toFixed(2), Frame: item.frame.name } : {};
  $("#facts").replaceChildren(...Object.entries(facts).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
  drawCandidates();
  if (!item) return;
  drawShape(item, promptOf(item));
  if (!fresh) return;
  $("#list [aria-current=true]").scrollIntoView({ block: "nearest" });
  focus();
}

const focus = () => viewer.focus(hull(current().box, current().point), 2.4);

function drawShape(shape, { positive, negative }) {
  const others = subject.others.filter(({ verdict }) => verdict !== "rejected");
  viewer.show(current().frame, [
    ...others.map((other) => (other.outline.length ? path(other, "other") : rectangle(other.box, { class: "other" }))),
    svg("g", { class: shape.verdict === "rejected" ? "rejected" : null }, ...shapes(shape)),
    ...positive.map((point) => dot(point, "yes")),
    ...negative.map((point) => dot(point, "no")),
  ]);
}

function drawCandidates() {
  const item = current();
  const choice = (candidate, index) =>
    html(
      "button",
      {
        "data-action": "candidate",
        "data-key": index + 1,
        "aria-current": `${candidate.outline}` === `${item.outline}`,
        onpointerenter: () => item === current() && drawShape(candidate, promptOf(item)),
        onpointerleave: () => item === current() && drawShape(item, promptOf(item)),
      },
      picture(item, candidate),
      html("kbd", {}, `${index + 1}`),
    );
  const { candidates, problem } = subject;
  const note = problem ?? (candidates ? "The model has no other outline." : item ? "Asking the model…" : "");
  $("#candidates").replaceChildren(...(candidates?.length ? candidates.map(choice) : [html("p", {}, note)]));
}

// The model is shown what is on the screen, so zooming in gives a finer outline. While the last embedding still covers
// the view and the prompt, it is used again.
function seenWith({ positive, negative, box }) {
  const needed = hull(viewer.seen, ...positive, ...negative, box ?? []);
  const covers = (seen) => seen && `${hull(seen, needed)}` === `${seen}` && longSide(seen) < 1.5 * longSide(needed);
  if (!covers(subject.seen)) subject.seen = needed;
  return subject.seen;
}

// Once the view rests: the frame's other outlines, the candidates, and the embedding for the first click.
async function prepare() {
  const [known, item] = [subject, current()];
  const { key } = known;
  if (!item) return;
  try {
    if (!known.asked) {
      known.asked = true;
      known.others = await post("others", { key });
      if (known === subject) drawShape(current(), promptOf(current()));
      if (known === subject) known.candidates = await post("candidates", { key });
      if (known === subject) drawCandidates();
    }
    if (known === subject && !known.problem) await post("embed", { key, seen: seenWith(promptOf(item)) });
  } catch (error) {
    known.problem = `No outlines: ${error.message}. You can still accept, reject and drag a box.`;
    if (known === subject) drawCandidates();
  }
}

// One at a time, so that moving quickly leaves no backlog for the model.
let preparing = Promise.resolve();
function rested() {
  clearTimeout(resting);
  resting = setTimeout(() => (preparing = preparing.then(prepare)), PAUSE);
}

async function correct(shape, prompt) {
  const { key } = current();
  drawShape(shape, prompt ?? promptOf({ point: current().point })); // shown before it is stored
  try {
    await post("correct", { key, box: shape.box, outline: shape.outline, prompt });
  } catch (error) {
    drawItem();
    throw error;
  }
  if (remembered.filter !== "corrected") remember({ filter: "all" }); // or it would leave the list while it is being edited
  await load({ key });
}

async function ask(prompt) {
  let shape;
  try {
    shape = await post("outline", { key: current().key, seen: seenWith(prompt), prompt });
  } catch (error) {
    if (!prompt.box) throw error;
    shape = { box: prompt.box, outline: [] };
    toast(`The box is kept without an outline: ${error.message}`, "error");
  }
  await correct(shape, prompt);
}

// A click on an earlier click removes it. One that adds a part outside a dragged box lets the box go.
function click(point, negative) {
  const prompt = promptOf(current());
  const before = prompt.positive.length + prompt.negative.length;
  for (const kind of ["positive", "negative"]) prompt[kind] = prompt[kind].filter((other) => !viewer.touches(point, other));
  const removed = prompt.positive.length + prompt.negative.length < before;
  if (!removed) prompt[negative ? "negative" : "positive"].push(point.map((value) => Math.round(value * 10) / 10));
  const outside = prompt.box && `${hull(prompt.box, point)}` !== `${prompt.box}`;
  return ask(outside && !removed && !negative ? { ...prompt, box: null, positive: [...prompt.positive, centre(prompt.box)] } : prompt);
}

// A pointer's action is for the item that it was made on.
function pointed(action) {
  const { key } = subject;
  act(() => key === subject.key && action());
}

const viewer = new Viewer($("#viewer"), {
  draws: true,
  onClick: (point, event) => pointed(() => click(point, event.button === 2 || event.shiftKey)),
  onBox: (box) => pointed(() => ask({ positive: [], negative: [], box })),
  onMove: rested,
});

async function decide(verdict) {
  if (!current()) return;
  const total = page.total;
  await post("decide", { key: current().key, verdict });
  await load();
  if (!page.counts.open && page.at === total - 1) toast("Every outline has been reviewed");
  await goTo(page.at + (page.total === total));
}

async function undo() {
  const key = await post("undo");
  if (!key) return toast("Nothing to undo in this tab");
  await load({ key });
}

const zoom = (key) => current() && viewer.step(key === "-" ? 1 / 1.5 : 1.5, current().box);
bind(
  {
    accept: { keys: ["Y", "Enter"], help: "Accept the outline as it is, and go on", run: () => decide("accepted") },
    reject: { keys: ["N"], help: "Reject: leave this annotation out of training", run: () => decide("rejected") },
    candidate: {
      keys: [..."123456789"],
      help: "Take one of the other outlines",
      run: (key) => subject.candidates?.[key - 1] && correct(subject.candidates[key - 1], null),
    },
    undo: { keys: ["Z"], help: "Undo this tab's last decision or click", run: undo },
    move: { keys: ["←", "→", "↑", "↓"], help: "Move", run: (key) => goTo(page.at + { "←": -1, "→": 1, "↑": -2, "↓": 2 }[key]), repeats: true },
    turn: { keys: ["PageUp", "PageDown"], help: "Turn the list's page", run: (key) => goTo(page.start + (key === "PageUp" ? -COUNT : COUNT)) },
    ends: { keys: ["Home", "End"], help: "The worst outline, or the first without a verdict", run: (key) => load({ at: key === "Home" ? 0 : null }) },
    frame: {
      keys: ["Space", "F"],
      help: "The whole frame, and back",
      run: () => current() && (viewer.view[2] > viewer.fittingScale * 1.01 ? viewer.fit() : focus()),
    },
    zoom: { keys: ["+", "-"], help: "Zoom", run: zoom, repeats: true },
    plus: { keys: ["="], run: zoom, repeats: true },
    filter: { keys: [], run: (filter) => (remember({ filter }), load({ at: null })) },
  },
  draw,
);

act(() => load({ at: null, key: remembered.key }));
watch(() => page.revision, () => load({ key: subject.key }));
