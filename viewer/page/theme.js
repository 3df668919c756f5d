// Light or dark: as the system has it, until the user picks the other.

import { requestRender } from "./view.js";

const system = matchMedia("(prefers-color-scheme: dark)");

function applyTheme() {
  const opposite = localStorage.getItem("corering-theme") === "opposite";
  document.documentElement.dataset.theme = system.matches === opposite ? "light" : "dark";
}

export function toggleTheme() {
  const opposite = localStorage.getItem("corering-theme") === "opposite";
  localStorage.setItem("corering-theme", opposite ? "system" : "opposite");
  applyTheme();
  requestRender();
}

export function setUpTheme() {
  applyTheme();
  system.addEventListener("change", () => {
    applyTheme();
    requestRender();
  });
}
