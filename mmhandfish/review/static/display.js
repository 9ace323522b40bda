// Brightness, contrast and colour. They change only what is seen.

import { $, clamp } from "./dom.js";
import { fetchCropsAgain } from "./pictures.js";
import { remember, remembered } from "./server.js";

const COLOURS = { "": "Original colour", fusion: "Enhanced: Fusion", rd: "Enhanced: RD" };
export const PLAIN = { brightness: 1, contrast: 1, enhance: "" };

export function display(values) {
  const before = remembered.enhance;
  remember(values);
  const { brightness, contrast, enhance } = remembered;
  document.body.style.setProperty(
    "--light",
    brightness === 1 && contrast === 1 ? "none" : `brightness(${brightness}) contrast(${contrast})`,
  );
  [$("#brightness").value, $("#contrast").value] = [brightness, contrast];
  $("#colour").textContent = COLOURS[enhance];
  if (enhance !== before) fetchCropsAgain();
  return COLOURS[enhance];
}

export const adjust = (name, step) => display({ [name]: Math.round(clamp(remembered[name] + step, 0.4, 3) * 10) / 10 });

export function nextColour() {
  const methods = Object.keys(COLOURS);
  return display({ enhance: methods[(methods.indexOf(remembered.enhance) + 1) % methods.length] });
}

export function toggleMenu(open = $("#display").hidden) {
  $("#display").hidden = !open;
  $("[data-action=display]").setAttribute("aria-expanded", open);
}

for (const name of ["brightness", "contrast"]) {
  $(`#${name}`).addEventListener("input", ({ target }) => display({ [name]: target.valueAsNumber }));
}
addEventListener("pointerdown", ({ target }) => target.closest("#display, [data-action=display]") || toggleMenu(false));
display({ ...PLAIN, ...remembered });
