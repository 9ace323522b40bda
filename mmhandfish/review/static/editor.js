// The editor: one frame with its marks, the same for a scan, a conversion and an annotation file.

import { $, $$, clamp, html, refill, svg, tail, toast } from "./dom.js";
import { chooseClass } from "./dialogs.js";
import { SIGNS } from "./grid.js";
import { asked, candidates, complete, model, prepare, promptOf, refineByClick, warmUp } from "./outlines.js";
import { centre, crop, dot, hull, longSide, outlinePath, shape, whole, windowAround } from "./pictures.js";
import { get } from "./server.js";
import {
  absorb,
  act,
  atCursor,
  chosen,
  draw,
  drawers,
  inList,
  marksOf,
  page,
  place,
  refreshers,
  save,
  seen,
  state,
} from "./state.js";
import { Viewer } from "./viewer.js";

const SMALLEST_BOX = 12; // screen px along each side
const HINTS = {
  A: "Click an animal to mark it · click a mark to choose it · drag to pan · scroll to zoom",
  D: "Drag a box around an animal · Shift-drag to pan · scroll to zoom",
  O: "Click what is part of it · right-click what is not · drag its box · Shift-drag to pan",
  K: "Arrows move the pointer, with Shift finely · Enter clicks · Shift+Enter excludes · K to leave",
};

let preview = null; // the candidate under the mouse: {key, shape}
let pointer = null; // the keyboard's: {at, corner}
const paint = new OffscreenCanvas(1, 1).getContext("2d");

export async function openFrame(number, key = null) {
  const fresh = state.open?.frame.number !== number;
  const since = fresh || key !== place.chosen ? performance.now() : state.open.since;
  state.open = { ...absorb(await get(`frame/${number}`)), since };
  Object.assign(place, { frame: number, chosen: key });
  if (place.view === "frames") place.cursor = number;
  draw();
  warmUp();
  if (fresh) pointer &&= { at: centre(whole(state.open.frame)) };
  if (chosen() && (place.view === "unchecked" || !viewer.inSight(centre(chosen().place)))) viewer.focus(chosen().place);
  const next = place.view === "frames" ? state.open.near.find((frame) => frame.number > number) : upcomingFrame();
  if (next) Viewer.preload(next, () => place.frame === number);
}

const upcomingFrame = () => state.marks.get(page().keys[place.at + 1])?.frame;

export function closeFrame() {
  [state.open, place.frame, pointer] = [null, null, null];
}

// Whether the frame, and the mark that is chosen in it, were on the screen at that time.
export const shownAt = (time) => viewer.since && Math.max(viewer.since, state.open.since) <= time;

// A detector gives up to a hundred boxes a frame. Only those with a verdict, or near the best score, are drawn.
export function visibleMarks() {
  const marks = marksOf(state.open.keys).filter((mark) => mark.verdict !== "deleted");
  const floor = (atCursor()?.score ?? marks[0]?.score ?? 0) * 0.7;
  const likely = (mark, index) =>
    index < 10 && mark.score >= floor && !state.open.frame.finished && !state.open.settled.includes(mark.key);
  return marks.filter((mark, index) => mark.verdict || mark.score === null || mark === chosen() || likely(mark, index));
}

export function choose(key) {
  place.chosen = key;
  state.open.since = performance.now();
  if (!viewer.inSight(centre(chosen().place))) viewer.move(...centre(chosen().place), viewer.scale);
}

async function add(frame, at) {
  const label = place.adding ?? (await chooseClass());
  if (!label) return;
  const [mark] = (await save("add", { frame: frame.number, label, place: at })).marks;
  if (state.open?.frame.number === frame.number) {
    state.open.keys = [...new Set([...state.open.keys, mark.key])];
    place.chosen = mark.key;
  }
  complete(mark);
}

export async function reshape(mark, { place, outline = [] }, prompt = null) {
  asked.delete(mark.key);
  const [stored] = (await save("reshape", { ...seen(mark), place, outline, prompt })).marks;
  if (!outline.length && place.length === 4 && (mark.outline.length || prompt)) complete(stored);
}

// An outline stays while the box still holds it.
function rebox(mark, box) {
  const holds = `${hull(box, ...mark.outline)}` === `${box}`;
  return reshape(mark, { place: box, outline: holds ? mark.outline : [] });
}

export function nudge(direction, resize) {
  const mark = state.open && chosen();
  if (!mark) return;
  const step = direction.map((sign) => sign * Math.max(1, Math.round(4 / viewer.scale)));
  const moved = mark.place.map((value, index) => value + (resize && index < 2 ? 0 : step[index % 2]));
  return reshape(mark, {
    place: moved,
    outline: resize ? [] : mark.outline.map((polygon) => polygon.map((value, index) => value + step[index % 2])),
  });
}

function holds({ place, outline }, point) {
  if (outline.length) return paint.isPointInPath(new Path2D(outlinePath(outline)), ...point);
  return place.length === 2 ? viewer.touches(point, place) : `${hull(place, point)}` === `${place}`;
}

// A gesture is for the frame and the mark that it was made on.
function pointed(action) {
  const [{ frame }, key] = [state.open, chosen()?.key];
  act(() => state.open?.frame.number === frame.number && action(frame, state.marks.get(key)));
}

function onClick(point, { right, shift }) {
  if (chosen() && (right || place.tool === "O"))
    return pointed((_, mark) => refineByClick(mark, point, right || shift, (...two) => viewer.touches(...two)));
  if (right) return;
  // Where whole frames are being marked, a click means "an animal is here", even inside an undecided detection.
  const solid = (mark) => mark.verdict !== "no" && (mark.verdict || mark.score === null || inList());
  const under = visibleMarks().filter((mark) => solid(mark) && holds(mark, point));
  const [smallest] = under.sort((one, other) => longSide(one.place) - longSide(other.place));
  if (smallest && !shift) pointed(() => choose(smallest.key));
  else if (place.tool === "A") pointed((frame) => add(frame, point));
  else toast(place.tool === "D" ? "Drag a box around the animal" : "Click the mark that you want to refine");
}

// The indices in x1, y1, x2, y2 that each handle moves.
const HANDLES = [[0, 1], [2, 1], [0, 3], [2, 3], [0], [1], [2], [3]];
function handleAt(box, edges) {
  const point = centre(box);
  for (const edge of edges) point[edge % 2] = box[edge];
  return point;
}

// Handles would hide a box that is small on the screen, so that has fewer, or only its lower right one.
function handlesOf(box) {
  const side = Math.min(box[2] - box[0], box[3] - box[1]) * viewer.scale;
  return side < 28 ? [[2, 3]] : HANDLES.slice(0, side < 60 ? 4 : 8);
}

function largeEnough(then) {
  return (box) => {
    const [width, height] = [box[2] - box[0], box[3] - box[1]].map((side) => side * viewer.scale);
    if (Math.min(width, height) >= SMALLEST_BOX) pointed((frame, mark) => then(frame, mark, box));
    else toast("That box is too thin. Zoom in to draw a small one");
  };
}

function drawing(from) {
  const refining = place.tool === "O" && chosen();
  const drop = (frame, mark, box) =>
    refining ? reshape(mark, { place: box }, { positive: [], negative: [], box }) : add(frame, box);
  return { boxAt: (to) => [...from, ...to], drop: largeEnough(drop) };
}

function onDrag(from, { shift }) {
  const box = chosen()?.place.length === 4 && !shift && chosen().place;
  const inside = box && place.tool === "A" && `${hull(box, from)}` === `${box}`;
  const edges =
    (box && handlesOf(box).find((edges) => viewer.touches(from, handleAt(box, edges)))) || (inside && [0, 1, 2, 3]);
  if (!edges) return (place.tool === "A") === shift ? drawing(from) : null;
  const boxAt = (to) => box.map((value, edge) => value + (edges.includes(edge) ? to[edge % 2] - from[edge % 2] : 0));
  return { boxAt, drop: largeEnough((_, mark, moved) => rebox(mark, moved)) };
}

export const viewer = new Viewer($("#viewer"), { onClick, onDrag });

// The keyboard's pointer does what the mouse does. With the box tool, two clicks are a box's corners.
export const keyboard = {
  on: () => Boolean(state.open && pointer),
  toggle: () => (pointer = pointer || !state.open ? null : { at: centre(chosen()?.place ?? viewer.seen) }),
  move(direction, finely) {
    pointer.at = viewer.inside(
      pointer.at.map((value, axis) => value + (direction[axis] * (finely ? 3 : 20)) / viewer.scale),
    );
    if (!viewer.inSight(pointer.at)) viewer.move(...pointer.at, viewer.scale);
  },
  click(shift) {
    const { at, corner } = pointer;
    if (!viewer.since) return;
    if (place.tool !== "D") return onClick(at, { right: false, shift });
    pointer.corner = corner ? null : at;
    if (corner) drawing(corner).drop(hull(corner, at));
  },
};

export function takeCandidate(index) {
  const [mark, found] = [chosen(), candidates.get(chosen()?.key)];
  return (
    found?.shapes?.[index] && reshape(mark, found.shapes[index], { positive: [mark.click], negative: [], box: null })
  );
}

function words(mark) {
  const name = state.status.classes.length > 1 && mark.label;
  const repeated = state.open.repeats.includes(mark.key) && "counted once";
  return [SIGNS[mark.verdict], name, !mark.verdict && mark.score?.toFixed(2), repeated].filter(Boolean).join(" ");
}

function drawMarks() {
  const mark = chosen();
  const shapes = visibleMarks().map((each) => {
    const node = shape(each, each === mark ? "chosen" : each.verdict || each.score === null ? "" : "proposed");
    node.append(svg("text", { x: each.place[0], y: each.place[1], dy: "-0.6em" }, words(each)));
    return node;
  });
  if (mark?.place.length === 4)
    shapes.push(...handlesOf(mark.place).map((edges) => dot(handleAt(mark.place, edges), "handle")));
  if (mark && (place.tool === "O" || promptOf(mark).negative.length)) {
    shapes.push(
      ...promptOf(mark).positive.map((at) => dot(at, "yes")),
      ...promptOf(mark).negative.map((at) => dot(at, "no")),
    );
  }
  if (preview && preview.key === mark?.key)
    shapes.push(svg("path", { class: "preview", d: outlinePath(preview.shape.outline) }));
  if (pointer) {
    const [x, y] = pointer.at;
    const box = pointer.corner && shape({ place: hull(pointer.corner, pointer.at), outline: [] }, "band");
    shapes.push(
      svg(
        "g",
        { class: "pointer" },
        svg("path", { d: `M${x} 0V${state.open.frame.height}M0 ${y}H${state.open.frame.width}` }),
        box,
      ),
    );
  }
  viewer.layer.replaceChildren(...shapes);
}

function drawCandidates(mark) {
  const { shapes = [], problem } = candidates.get(mark?.key) ?? {};
  const hover = (shape) => () => {
    preview = shape && { key: mark.key, shape };
    if (state.open) drawMarks();
  };
  const choice = (candidate, index) =>
    html(
      "button",
      {
        "data-action": "candidate",
        "data-key": index + 1,
        onpointermove: hover(candidate),
        onpointerleave: hover(null),
      },
      crop(mark.frame, windowAround(mark.frame, candidate.place, { context: 1.4 }), 160, [shape(candidate)]),
      html("kbd", {}, `${index + 1}`),
    );
  refill($("#candidates"), [mark?.key, shapes, problem], () => {
    preview = null;
    return shapes.length
      ? shapes.map(choice)
      : [html("p", {}, problem ?? (candidates.has(mark?.key) ? "It has none." : "Asking the model…"))];
  });
  $$("#candidates button").forEach((button, index) =>
    button.setAttribute("aria-current", `${shapes[index].outline}` === `${mark.outline}`),
  );
}

// Under the frame: the outlines to check, or the frame's neighbours.
function drawStrip() {
  const { frame, near } = state.open;
  const item = (action, key, current, verdict, picture, text) =>
    html(
      "button",
      { "data-action": action, "data-key": key, "aria-current": current, "data-verdict": verdict || "", tabindex: -1 },
      picture,
      tail(text),
    );
  if (place.view === "search") return refill($("#strip"), null, () => []);
  if (place.view !== "unchecked") {
    const neighbour = (other) =>
      item(
        "visit",
        other.number,
        other.number === frame.number,
        other.finished && "yes",
        crop(other, whole(other), 160),
        other.name.split("/").at(-1),
      );
    return refill($("#strip"), near, () => near.map(neighbour));
  }
  const first = clamp(place.at - 3, 0, Math.max(page().keys.length - 8, 0));
  const marks = marksOf(page().keys.slice(first, first + 8));
  const outline = (mark, index) =>
    item(
      "go",
      first + index,
      first + index === place.at,
      mark.verdict,
      crop(mark.frame, windowAround(mark.frame, mark.place), 320, [shape(mark)]),
      mark.label,
    );
  refill($("#strip"), [marks, place.at], () => marks.map(outline));
}

function drawEditor() {
  const mark = state.open && chosen();
  prepare(place.tool === "O" ? mark : null, (key) => key === chosen()?.key);
  if (!state.open) return;
  drawStrip();
  viewer.show(state.open.frame);
  drawCandidates(mark);
  drawMarks();
  for (const button of $$("[data-action=tool]")) button.setAttribute("aria-pressed", button.dataset.key === place.tool);
  $("#finish").setAttribute("aria-pressed", state.open.frame.finished);
  $("#finish span").textContent = state.open.frame.finished ? "✓ Finished" : "All are marked";
  const waiting =
    model.working > 0 && (model.loaded ? "Outlining…" : "Loading the outlining model. You can go on clicking…");
  $("#hint").textContent = waiting || HINTS[pointer ? "K" : place.tool];
}

drawers.push(drawEditor);
refreshers.push(async () => {
  if (state.open) state.open = { ...absorb(await get(`frame/${state.open.frame.number}`)), since: state.open.since };
});
