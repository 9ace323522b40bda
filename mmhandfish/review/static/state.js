// What the page knows, and the queue of the user's actions.

import { toast } from "./dom.js";
import { get, post, remember, remembered } from "./server.js";

const KEPT_PAGES = 50;
const NO_PAGE = { keys: [], columns: 1, rows: 1, start: 0, without: [] };

// This part outlasts a reload.
export const place = {
  view: null, // a list of marks, "frames", "count" or "search"
  pages: [], // those of the list that were shown: {keys, columns, rows, aspect, start, total, without, numbers}
  page: 0,
  at: 0, // the cursor's place on the page; past the end after a verdict on the last crop
  cursor: 0, // the frame that is chosen in the contact sheet
  frame: null, // the number of the frame in the editor
  chosen: null, // the key of the mark that is chosen there
  like: null, // the key of the mark whose look-alikes are listed
  filter: "",
  tool: "A",
  adding: null,
  tile: 172,
  ...remembered.place,
};

export const state = {
  status: await get("status"),
  marks: new Map(),
  sheet: null, // {frames, keys, start, columns, rows}
  open: null, // {frame, keys, near, repeats, since}
  joining: null, // the key of the first of two marks to join
  saving: 0,
  unsaved: false,
  synced: null, // the revision at which everything on the screen was last fetched
};

export const page = () => place.pages[place.page] ?? NO_PAGE;
export const inList = () => !["frames", "count", "search"].includes(place.view);
export const marksOf = (keys = []) => keys.map((key) => state.marks.get(key)).filter(Boolean);
export const atCursor = () => (inList() ? state.marks.get(page().keys[place.at]) : undefined);
export const seen = ({ key }) => ({ key, version: state.marks.get(key).version });

export function chosen() {
  const mark = state.open ? state.marks.get(place.chosen) : atCursor();
  return mark?.verdict === "deleted" ? undefined : mark;
}

// Takes in an answer of the server. A mark that is gone keeps its place on the page.
export function absorb(answer) {
  state.status = answer.status;
  for (const mark of answer.marks) {
    const gone = mark.verdict === "deleted" && state.marks.get(mark.key);
    state.marks.set(mark.key, gone ? { ...gone, verdict: "deleted", version: mark.version } : mark);
  }
  return { ...answer, keys: answer.marks.map((mark) => mark.key) };
}

// Stores a decision.
export async function save(path, body, query) {
  state.saving++;
  const slow = setTimeout(draw, 200);
  try {
    const answer = absorb(await post(path, body, query));
    state.unsaved = false;
    return answer;
  } catch (error) {
    state.unsaved = true;
    throw error;
  } finally {
    state.saving--;
    clearTimeout(slow);
  }
}

export const drawers = [];
export function draw() {
  for (const drawer of drawers) drawer();
  const dropped = Math.max(0, place.page - KEPT_PAGES);
  remember({ place: { ...place, pages: place.pages.slice(dropped), page: place.page - dropped } });
}

// Each fetches again what one part of the page shows. None changes which marks a list's page holds.
export const refreshers = [];
export async function refresh() {
  const { revision } = state.status;
  for (const refresher of refreshers) await refresher();
  state.synced = revision;
}

let working = 0;
export function busy(promise) {
  document.body.setAttribute("aria-busy", ++working > 0);
  return promise.finally(() => document.body.setAttribute("aria-busy", --working > 0));
}

// Actions run one at a time, in the order of the keys, so a fast typist's verdicts land on the right animals.
// Each is told when it was asked for, since a verdict counts only for what was on the screen by then.
let queue = Promise.resolve();
let queued = 0;
export const idle = () => queued === 0;
export function act(action) {
  const asked = performance.now();
  queued++;
  async function run() {
    try {
      await action(asked);
    } catch (error) {
      toast(`Not done: ${error.message}`, "error");
      if (error.stale) await refresh().catch(() => {});
    }
    queued--;
    draw();
  }
  queue = busy(queue.then(run).catch(reportError));
  return queue;
}

// Shows what another tab decided and how the work in the background goes, and notices when the server stops or returns.
let polling = false;
export async function poll() {
  if (document.hidden || polling || !idle()) return;
  const before = state.status;
  polling = true;
  const status = await get("status").catch(() => null);
  polling = false;
  if (!status || state.status !== before) return;
  state.status = status;
  if (status.revision === state.synced) draw();
  else act(refresh);
}
