// Crops and the zoomable frame. Every coordinate is in the pixels of the frame.

import { address, clamp, html, remembered, svg } from "./common.js";

export const centre = (place) => [(place[0] + place.at(-2)) / 2, (place[1] + place.at(-1)) / 2];
export const longSide = (place) => Math.max(place.at(-2) - place[0], place.at(-1) - place[1]);
export const whole = (frame) => [0, 0, frame.width, frame.height];
export const rectangle = ([x1, y1, x2, y2], attributes) =>
  svg("rect", { x: x1, y: y1, width: x2 - x1, height: y2 - y1, ...attributes });

// A line of no length with a round cap keeps its size on the screen at any zoom.
export const dot = ([x, y], kind) =>
  svg("g", { class: `dot ${kind}` }, svg("path", { d: `M${x} ${y}h0` }), svg("path", { d: `M${x} ${y}h0` }));

export const pictureAddress = (frame, window, size) =>
  address(`picture/${frame.number}`, { window, size, enhance: remembered.enhance });

// The x, y, width, height of a square around a box or a point, moved to lie inside the frame.
export function windowAround(frame, place, context) {
  const side = Math.max(longSide(place) * context || frame.width / 6, 64);
  const [width, height] = [frame.width, frame.height].map((limit) => Math.round(Math.min(side, limit)));
  const [x, y] = centre(place);
  const start = (middle, length, limit) => Math.round(clamp(middle - length / 2, 0, limit - length));
  return [start(x, width, frame.width), start(y, height, frame.height), width, height];
}

// A window of a frame, with `shapes` over it. `data-state` becomes "loaded" or "failed".
export function crop(frame, window, size, ...shapes) {
  const image = html("img", { src: pictureAddress(frame, window, size), alt: "", draggable: false });
  const node = html("div", { class: "crop" }, image, svg("svg", { viewBox: window.join(" ") }, ...shapes));
  image.onload = () => (node.dataset.state = "loaded");
  image.onerror = () => (node.dataset.state = "failed");
  return node;
}

// The wheel zooms. A drag pans or draws a box: `draws` says which, and Shift gives the other.
export class Viewer {
  constructor(node, { draws, onClick, onBox, onMove = () => {} }) {
    Object.assign(this, { node, onMove, view: [0, 0, 1] }); // the middle's x and y, and screen pixels per pixel
    this.image = svg("image", { onload: () => (node.dataset.state = "loaded"), onerror: () => (node.dataset.state = "failed") });
    this.layer = svg("g", { class: "marks" });
    this.band = svg("g");
    this.canvas = svg("svg", {}, this.image, this.layer, this.band);
    node.prepend(this.canvas);
    new ResizeObserver(() => this.frame && this.move(...this.view)).observe(node);
    this.canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    this.canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (this.frame) this.zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), this.pointAt(event));
    });
    this.canvas.addEventListener("pointerdown", (down) => {
      if (!this.frame) return;
      const [from, drawing] = [this.pointAt(down), down.button === 0 && draws !== down.shiftKey];
      let box, dragged;
      this.canvas.setPointerCapture(down.pointerId);
      this.canvas.onpointermove = (event) => {
        dragged ||= Math.hypot(event.clientX - down.clientX, event.clientY - down.clientY) > 6;
        if (!dragged) return;
        const to = this.pointAt(event);
        if (!drawing) return this.move(this.view[0] + from[0] - to[0], this.view[1] + from[1] - to[1], this.view[2]);
        const corners = [from, to].map((point) => this.inside(point));
        box = [Math.min, Math.max].flatMap((pick) => [0, 1].map((axis) => pick(corners[0][axis], corners[1][axis])));
        this.band.replaceChildren(rectangle(box, { class: "band" }));
      };
      this.canvas.onpointerup = this.canvas.onpointercancel = (event) => {
        this.canvas.onpointermove = this.canvas.onpointerup = this.canvas.onpointercancel = null;
        this.band.replaceChildren();
        if (event.type === "pointercancel") return;
        if (box) onBox(box);
        else if (!dragged && down.button !== 1 && `${this.inside(from)}` === `${from}`) onClick(from, down);
      };
    });
  }

  inside([x, y]) {
    return [clamp(x, 0, this.frame.width), clamp(y, 0, this.frame.height)];
  }

  pointAt(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.canvas.getScreenCTM().inverse());
    return [x, y];
  }

  // Whether two points look like one at this zoom.
  touches(one, other) {
    return Math.hypot(one[0] - other[0], one[1] - other[1]) * this.view[2] < 9;
  }

  show(frame, shapes) {
    const href = pictureAddress(frame, whole(frame));
    if (this.image.getAttribute("href") !== href) {
      // The last frame's pixels must not linger under this one's marks.
      if (frame.number !== this.frame?.number) this.node.dataset.state = "loading";
      for (const [name, value] of Object.entries({ href, width: frame.width, height: frame.height })) {
        this.image.setAttribute(name, value);
      }
    }
    this.frame = frame;
    this.layer.replaceChildren(...shapes);
  }

  get fittingScale() {
    return Math.min(this.node.clientWidth / this.frame.width, this.node.clientHeight / this.frame.height);
  }

  move(x, y, scale) {
    if (!this.node.clientWidth) return;
    scale = clamp(scale, this.fittingScale, Math.max(24, this.fittingScale));
    const [width, height] = [this.node.clientWidth / scale, this.node.clientHeight / scale];
    const within = (middle, seen, limit) => (seen >= limit ? limit / 2 : clamp(middle, seen / 2, limit - seen / 2));
    [x, y] = [within(x, width, this.frame.width), within(y, height, this.frame.height)];
    this.view = [x, y, scale];
    this.seen = [...this.inside([x - width / 2, y - height / 2]), ...this.inside([x + width / 2, y + height / 2])];
    this.canvas.setAttribute("viewBox", [x - width / 2, y - height / 2, width, height].join(" "));
    this.canvas.style.setProperty("--pixel", `${1 / scale}px`);
    this.onMove();
  }

  // `fixed` stays where it is on the screen.
  zoom(factor, fixed = this.view) {
    const [x, y, scale] = this.view;
    factor = clamp(factor, this.fittingScale / scale, Math.max(24 / scale, 1));
    this.move(fixed[0] + (x - fixed[0]) / factor, fixed[1] + (y - fixed[1]) / factor, scale * factor);
  }

  // Closer or farther, around `place` while that is in sight.
  step(factor, place) {
    const [x, y] = place ? centre(place) : this.view;
    const inSight = x >= this.seen[0] && y >= this.seen[1] && x <= this.seen[2] && y <= this.seen[3];
    if (inSight) this.move(x, y, this.view[2] * factor);
    else this.zoom(factor);
  }

  fit() {
    this.move(0, 0, 0);
  }

  focus(place, context) {
    const side = Math.max(longSide(place) * context, this.frame.width / 12, 128);
    this.move(...centre(place), Math.min(this.node.clientWidth, this.node.clientHeight) / side);
  }
}
