// A frame that zooms and pans, and the gestures on it.

import { clamp, svg } from "./dom.js";
import { centre, hull, load, longSide, pictureAddress, rectangle, whole } from "./pictures.js";

const SLIP = 14; // screen px that a click may slip
const DOUBLE = 450; // ms within which a second click on one spot is part of the first
const OVERVIEW = 1600; // px; a larger frame gets the part in view at full detail once that rests
const CLOSEST = 24; // screen px per px

const away = (event, other) => Math.hypot(event.clientX - other.clientX, event.clientY - other.clientY);

// Anywhere on the page, since the first click of a double click may be the one that opened the frame.
let lastPress;
addEventListener("pointerdown", (event) => (lastPress = event));
addEventListener("keydown", () => (lastPress = null));

// `onClick(point, {right, shift})` gets clicks. `onDrag(from, {shift})` returns null to pan, or {boxAt(to), drop(box)}.
export class Viewer {
  constructor(node, { onClick, onDrag }) {
    Object.assign(this, { node, onClick, onDrag, view: [0, 0, 1] }); // the middle's x and y, and screen px per px
    [this.image, this.detail, this.band] = [svg("image"), svg("image"), svg("g")];
    this.layer = svg("g", { class: "marks" });
    this.canvas = svg("svg", {}, this.image, this.detail, this.layer, this.band);
    node.prepend(this.canvas);
    new ResizeObserver(() => this.frame && (this.fitted ? this.fit() : this.move(...this.view))).observe(node);
    this.canvas.addEventListener("contextmenu", (event) => event.preventDefault());
    this.canvas.addEventListener("pointerdown", (event) => this.since && this.press(event));
    this.canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      if (this.since) this.zoom(Math.exp(-clamp(event.deltaY, -100, 100) / 400), this.pointAt(event));
    });
  }

  press(down) {
    const [from, { frame }] = [this.pointAt(down), this];
    const again =
      lastPress?.button === down.button &&
      down.timeStamp - lastPress.timeStamp < DOUBLE &&
      away(down, lastPress) <= SLIP;
    const drag = down.button === 0 ? this.onDrag(from, { shift: down.shiftKey }) : null;
    let dragged, box;
    this.canvas.setPointerCapture(down.pointerId);
    this.canvas.onpointermove = (event) => {
      if (!(dragged ||= away(event, down) > SLIP)) return;
      const to = this.pointAt(event);
      if (!drag) return this.move(this.view[0] + from[0] - to[0], this.view[1] + from[1] - to[1], this.view[2]);
      const [x1, y1, x2, y2] = drag.boxAt(to);
      box = hull(this.inside([x1, y1]), this.inside([x2, y2]));
      this.band.replaceChildren(rectangle(box, "band"));
    };
    this.canvas.onpointerup = this.canvas.onpointercancel = (event) => {
      this.canvas.onpointermove = this.canvas.onpointerup = this.canvas.onpointercancel = null;
      this.band.replaceChildren();
      if (event.type === "pointercancel" || frame.number !== this.frame.number) return;
      if (box) return drag.drop(box);
      if (dragged || again || down.button === 1 || `${this.inside(from)}` !== `${from}`) return;
      this.onClick(from, { right: down.button === 2, shift: down.shiftKey });
    };
  }

  inside([x, y]) {
    return [clamp(x, 0, this.frame.width), clamp(y, 0, this.frame.height)];
  }

  pointAt(event) {
    const { x, y } = new DOMPoint(event.clientX, event.clientY).matrixTransform(this.canvas.getScreenCTM().inverse());
    return [x, y];
  }

  get scale() {
    return this.view[2];
  }

  // Whether two points look like one at this zoom.
  touches(one, other) {
    return Math.hypot(one[0] - other[0], one[1] - other[1]) * this.scale < 9;
  }

  inSight([x, y]) {
    return x >= this.seen[0] && y >= this.seen[1] && x <= this.seen[2] && y <= this.seen[3];
  }

  static preload(frame, wanted) {
    load(pictureAddress(frame, whole(frame), OVERVIEW), { priority: -1, wanted });
  }

  // `since` is when the frame's pixels came on the screen. The last frame's never linger under this one's marks.
  show(frame) {
    const url = pictureAddress(frame, whole(frame), OVERVIEW);
    const fresh = frame.number !== this.frame?.number;
    this.frame = frame;
    if (fresh) {
      [this.since, this.node.dataset.state] = [null, "loading"];
      this.fit();
    }
    if (url === this.url) return;
    this.url = url;
    this.detail.removeAttribute("href");
    this.put(
      this.image,
      url,
      whole(frame),
      () => url === this.url,
      (loaded, problem) => {
        this.node.title = problem || "";
        if (loaded) this.since ??= performance.now();
        this.node.dataset.state = this.since ? "loaded" : "failed";
        this.sharpen();
      },
    );
  }

  put(image, url, [x, y, width, height], wanted, then = () => {}) {
    function done(loaded, problem) {
      if (!wanted()) return;
      const attributes = loaded ? { href: url, x, y, width, height, preserveAspectRatio: "none" } : {};
      for (const [name, value] of Object.entries(attributes)) image.setAttribute(name, value);
      then(loaded, problem);
    }
    load(url, { priority: 2, wanted, done });
  }

  sharpen() {
    const { frame, url, seen } = this;
    const side = Math.max(frame.width, frame.height);
    if (!this.since || side <= OVERVIEW || side * this.scale * devicePixelRatio <= OVERVIEW) return;
    const [x1, y1, x2, y2] = seen.map(Math.round);
    const size = Math.min(Math.ceil(longSide(seen) * this.scale * devicePixelRatio), 4096);
    const window = [x1, y1, x2 - x1, y2 - y1];
    this.put(this.detail, pictureAddress(frame, window, size), window, () => url === this.url && seen === this.seen);
  }

  get fittingScale() {
    return Math.min(this.node.clientWidth / this.frame.width, this.node.clientHeight / this.frame.height);
  }

  move(x, y, scale) {
    if (!this.node.clientWidth || !this.frame.width) return;
    scale = clamp(scale, this.fittingScale, Math.max(CLOSEST, this.fittingScale));
    const [width, height] = [this.node.clientWidth / scale, this.node.clientHeight / scale];
    const within = (middle, seen, limit) => (seen >= limit ? limit / 2 : clamp(middle, seen / 2, limit - seen / 2));
    [x, y] = [within(x, width, this.frame.width), within(y, height, this.frame.height)];
    this.view = [x, y, scale];
    this.fitted = scale < this.fittingScale * 1.01;
    this.seen = [...this.inside([x - width / 2, y - height / 2]), ...this.inside([x + width / 2, y + height / 2])];
    this.canvas.setAttribute("viewBox", [x - width / 2, y - height / 2, width, height].join(" "));
    this.canvas.style.setProperty("--pixel", `${1 / scale}px`);
    clearTimeout(this.resting);
    this.resting = setTimeout(() => this.sharpen(), 150);
  }

  // `fixed` stays where it is on the screen.
  zoom(factor, fixed = this.view) {
    const [x, y, scale] = this.view;
    factor = clamp(factor, this.fittingScale / scale, Math.max(CLOSEST / scale, 1));
    this.move(fixed[0] + (x - fixed[0]) / factor, fixed[1] + (y - fixed[1]) / factor, scale * factor);
  }

  // Closer or farther, around `place` while that is in sight.
  step(factor, place) {
    if (place && this.inSight(centre(place))) this.move(...centre(place), this.scale * factor);
    else this.zoom(factor);
  }

  fit() {
    this.move(0, 0, 0);
  }

  focus(place) {
    const side = Math.max(longSide(place) * 2.4, this.frame.width / 12, 128);
    this.move(...centre(place), Math.min(this.node.clientWidth, this.node.clientHeight) / side);
  }
}
