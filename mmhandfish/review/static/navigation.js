// Going from view to view, and moving within one.

import { showCount } from "./count.js";
import { clamp, toast } from "./dom.js";
import { choose, closeFrame, keyboard, nudge, openFrame, viewer, visibleMarks } from "./editor.js";
import { showPage, showSheet, startList, turnList } from "./grid.js";
import { job, post } from "./server.js";
import { absorb, atCursor, chosen, draw, inList, marksOf, page, place, refresh, state } from "./state.js";

const DIRECTIONS = { "←": [-1, 0], "→": [1, 0], "↑": [0, -1], "↓": [0, 1] };

export async function show(view) {
  if (view === "upcoming" && state.status.outdated) await post("reload");
  if (view === "unchecked" || place.view === "unchecked") place.tool = view === "unchecked" ? "O" : "A";
  closeFrame();
  Object.assign(place, { view, pages: [], page: 0 });
  Object.assign(state, { joining: null, sheet: { frames: [], keys: [] } });
  if (view === "count") return showCount();
  draw(); // so that the grid has its size
  await (view === "frames" ? showSheet() : startList());
  if (view === "unchecked") await openCursor();
}

// Where this tab was before a reload, or else where the work begins.
export async function resume() {
  const { view, frame, chosen: key, at } = place;
  if (view === "search") return search();
  if (!view)
    return show(job.kind === "scan" ? "upcoming" : state.status.unchecked && !job.wholeFolder ? "unchecked" : "frames");
  if (inList() && place.pages.length) await showPage(place.page, at);
  else await show(view);
  if (frame !== null) await openFrame(frame, key);
}

export async function search() {
  const [frame] = absorb(await post("sample")).frames;
  if (frame === undefined) return show("count"); // every frame has been searched
  Object.assign(place, { view: "search", tool: "A" });
  await openFrame(frame);
}

export function openCursor() {
  if (place.view === "frames") return openFrame(place.cursor);
  if (atCursor()) return openFrame(atCursor().frame.number, atCursor().key);
}

export async function close() {
  if (keyboard.on()) return keyboard.toggle();
  if (!state.open) return state.joining ? (state.joining = null) : place.view === "alike" && show("upcoming");
  if (place.view === "search") return show("count");
  if (place.view === "frames") await showSheet();
  closeFrame();
}

// An outline that is being checked is shown close up, so there Space gives the whole frame.
export function toggleFrame() {
  if (!state.open) return openCursor();
  if (place.view !== "unchecked" || !chosen()) return close();
  return viewer.fitted ? viewer.focus(chosen().place) : viewer.fit();
}

// Returns whether there was such a place, on this page or the one before or after.
export async function goTo(at) {
  const length = page().keys.length;
  if (at >= 0 && at < length) place.at = at;
  else if (!(await turnList(at >= length))) return false;
  else if (at < 0) place.at = page().keys.length - 1;
  if (state.open) await openCursor();
  return true;
}

// A neighbour has no chosen mark, so a key cannot decide about something that is out of sight. A track stays chosen.
export async function visit(number) {
  if (number < 0 || number >= state.status.frames || place.view === "search") return;
  const track = chosen()?.track;
  await openFrame(number, number === atCursor()?.frame.number ? atCursor().key : null);
  const followed = track && marksOf(state.open.keys).find((mark) => mark.track === track);
  if (followed) choose(followed.key);
}

export async function goToFrame(number) {
  number = clamp(number, 0, state.status.frames - 1);
  if (state.open) return openFrame(number);
  if (state.sheet.frames.some((frame) => frame.number === number)) place.cursor = number;
  else await showSheet(number);
}

export function arrow(key) {
  const direction = DIRECTIONS[key.at(-1)];
  const [across, down] = direction;
  if (keyboard.on()) return keyboard.move(direction, key.startsWith("⇧"));
  if (key.length > 1) return nudge(direction, key.startsWith("Alt"));
  if (place.view === "frames") return goToFrame(place.cursor + across + down * (state.open ? 1 : state.sheet.columns));
  if (!inList()) return;
  if (!state.open) return goTo(Math.min(place.at, page().keys.length) + across + down * page().columns);
  return across && place.view !== "unchecked" ? visit(place.frame + across) : goTo(place.at + across + down);
}

export async function turn(key) {
  const step = key === "PageUp" ? -1 : 1;
  if (place.view === "frames")
    return goToFrame(place.cursor + step * (state.open ? 1 : state.sheet.columns * state.sheet.rows));
  if (!inList()) return;
  if (state.open) return goTo(place.at + step);
  if (!(await turnList(step > 0))) toast(step > 0 ? "This is the last page" : "This is the first page");
}

export function toEnd(key) {
  if (place.view === "frames") return goToFrame(key === "Home" ? 0 : Infinity);
  const open = key === "End" && inList() ? marksOf(page().keys).findIndex((mark) => !mark.verdict) : -1;
  return open < 0 ? inList() && show(place.view) : goTo(open);
}

export function nextBox() {
  const marks = state.open ? visibleMarks() : [];
  if (marks.length) choose(marks[(marks.indexOf(chosen()) + 1) % marks.length].key);
}

export function zoom(key) {
  const factor = key === "-" ? 1 / 1.3 : 1.3;
  if (state.open) return viewer.step(factor ** 2, chosen()?.place);
  place.tile = clamp(place.tile * factor, 100, 700);
  return place.view === "frames" ? showSheet() : inList() && startList(page());
}

export function showAlike() {
  if (!chosen() || state.status.upcoming === null) return;
  place.like = chosen().key;
  return show("alike");
}

// Brings what an undo has changed into sight.
export async function reveal({ keys, frames }) {
  if (place.view === "count") return showCount();
  const [mark] = marksOf(keys);
  const index = inList() ? place.pages.findLastIndex((shown) => shown.keys.some((key) => keys.includes(key))) : -1;
  if (index >= 0)
    await showPage(
      index,
      place.pages[index].keys.findIndex((key) => keys.includes(key)),
    );
  const frame = index >= 0 ? atCursor().frame.number : (mark?.frame.number ?? frames[0]);
  if (frame === undefined) return state.open && refresh();
  if (index < 0 || state.open) await openFrame(frame, index >= 0 ? atCursor().key : (mark?.key ?? null));
}
