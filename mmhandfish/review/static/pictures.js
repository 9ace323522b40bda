// Crops, and the shapes of marks. Every coordinate is in the pixels of the frame.

import { $$, clamp, html, svg } from "./dom.js";
import { address, remembered, respond } from "./server.js";

const AT_ONCE = 3; // of the browser's six connections, so that a decision never waits behind pictures

export const centre = (place) => [(place[0] + place.at(-2)) / 2, (place[1] + place.at(-1)) / 2];
export const longSide = (place) => Math.max(place.at(-2) - place[0], place.at(-1) - place[1]);
export const whole = (frame) => [0, 0, frame.width, frame.height];
export const rectangle = ([x1, y1, x2, y2], kind) =>
  svg("rect", { x: x1, y: y1, width: x2 - x1, height: y2 - y1, class: kind });

// The x1, y1, x2, y2 around points and boxes.
export function hull(...places) {
  const along = (axis) => places.flat().filter((_, index) => index % 2 === axis);
  return [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(...along(axis))));
}

// A line of no length with a round cap keeps its size on the screen at any zoom.
export const dot = ([x, y], kind = "") =>
  svg("g", { class: `dot ${kind}` }, svg("path", { d: `M${x} ${y}h0` }), svg("path", { d: `M${x} ${y}h0` }));

export const outlinePath = (outline) => outline.map((polygon) => `M${polygon.join(" ")}Z`).join("");

export function shape({ place, outline, verdict }, kind = "") {
  const outlined = outline.length > 0;
  const parts =
    place.length === 4 ? [rectangle(place, "halo"), rectangle(place, outlined ? "around" : "box")] : [dot(place)];
  const border = outlined
    ? ["halo", "outline"].map((kind) => svg("path", { class: kind, d: outlinePath(outline) }))
    : [];
  return svg("g", { class: `mark ${verdict ?? ""} ${kind}` }, ...parts, ...border);
}

export const pictureAddress = (frame, window, size) =>
  address(`picture/${frame.number}`, { window, size, enhance: remembered.enhance });

// The x, y, width, height around a box or a point, moved to lie inside the frame. `aspect` is width over height.
export function windowAround(frame, place, { context = 1.9, aspect = 1 } = {}) {
  const side = Math.max(longSide(place) * context || frame.width / 6, 64);
  const sides = [Math.min(side * Math.sqrt(aspect), frame.width), Math.min(side / Math.sqrt(aspect), frame.height)];
  const [width, height] = sides.map(Math.round);
  const [x, y] = centre(place);
  const start = (middle, length, limit) => Math.round(clamp(middle - length / 2, 0, limit - length));
  return [start(x, width, frame.width), start(y, height, frame.height), width, height];
}

const whyNot = (url) =>
  respond(url).then(
    () => "Not loaded",
    (error) => error.message,
  );

// Pictures are fetched by priority, and not at all if they are no longer `wanted` when their turn comes.
let waiting = [];
let loading = 0;
function loadNext() {
  waiting = waiting.filter(({ wanted }) => wanted()).sort((one, other) => other.priority - one.priority);
  while (waiting.length && loading < (waiting[0].priority < 0 ? 1 : AT_ONCE)) {
    const { url, done } = waiting.shift();
    const image = html("img", { alt: "", draggable: false });
    image.onload = image.onerror = async ({ type }) => {
      const problem = type === "error" && (await whyNot(url));
      loading--;
      done(problem ? null : image, problem);
      loadNext();
    };
    loading++;
    image.src = url;
  }
}

export function load(url, { priority = 0, wanted, done = () => {} }) {
  waiting.push({ url, priority, wanted, done });
  queueMicrotask(loadNext);
}

// A window of a frame, with `shapes` over it. `data-state` becomes "loaded" or "failed", and `since` tells when.
export function crop(frame, window, size, shapes = [], priority = 0) {
  const overlay = svg("svg", { viewBox: window.join(" ") }, ...shapes);
  const node = html("div", { class: "crop" }, overlay);
  node.fetch = () => {
    const url = (node.url = pictureAddress(frame, window, size));
    function done(image, problem) {
      if (url !== node.url) return;
      if (image) node.replaceChildren(image, overlay);
      if (image || !node.since) node.dataset.state = image ? "loaded" : "failed";
      node.title = problem || "";
      if (image) node.since ??= performance.now();
    }
    load(url, { priority, wanted: () => node.isConnected && url === node.url, done });
  };
  setTimeout(node.fetch); // by when it is on the page
  return node;
}

// Each crop keeps its picture until the new one has come.
export const fetchCropsAgain = () => $$(".crop").forEach((node) => node.fetch?.());
