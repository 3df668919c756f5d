// A name's colour follows from its text and its activity alone, so it is the same in every run.

/** @type {Record<string, {hue: number, spread: number, chroma: number}>} */
const FAMILIES = {
  working: { hue: 125, spread: 185, chroma: 0.11 },
  communicating: { hue: 45, spread: 65, chroma: 0.13 },
  waiting: { hue: 5, spread: 30, chroma: 0.125 },
  io: { hue: 320, spread: 30, chroma: 0.12 },
  runtime: { hue: 250, spread: 70, chroma: 0.04 },
  idle: { hue: 250, spread: 0, chroma: 0.008 },
};

/** @param {string} text */
export function hash(text) {
  let value = 0x811c9dc5;
  for (let i = 0; i < text.length; i++) value = Math.imul(value ^ text.charCodeAt(i), 0x01000193);
  return Math.imul(value ^ (value >>> 15), 0x2c1b3c6d) >>> 0;
}

const swatch = /** @type {CanvasRenderingContext2D} */ (
  document.createElement("canvas").getContext("2d", { willReadFrequently: true })
);

/** @type {Map<string, Uint8ClampedArray>} */
const known = new Map();

/**
 * Red, green and blue. All are light enough for dark labels, in either theme.
 * @param {{text: string, activity: string}} name
 */
export function rgbOf({ text, activity }) {
  const key = `${activity} ${text}`;
  let rgb = known.get(key);
  if (!rgb) {
    const { hue, spread, chroma } = FAMILIES[activity] ?? FAMILIES.working;
    const bits = hash(text);
    const lightness = 0.68 + (0.2 * ((bits >>> 8) & 255)) / 255;
    swatch.fillStyle = `oklch(${lightness} ${chroma} ${hue + (spread * (bits >>> 16)) / 65536})`;
    swatch.fillRect(0, 0, 1, 1);
    rgb = swatch.getImageData(0, 0, 1, 1).data.slice(0, 3);
    known.set(key, rgb);
  }
  return rgb;
}

/** @param {{text: string, activity: string}} name */
export function colorOf(name) {
  return `rgb(${rgbOf(name).join(" ")})`;
}

export const LABEL_COLOR = "#10141b";

/** The style sheet's colours, for drawing on a canvas. */
export function palette() {
  const style = getComputedStyle(document.documentElement);
  /** @param {string} name */
  const get = (name) => style.getPropertyValue(`--${name}`);
  return {
    page: get("page"),
    raised: get("raised"),
    line: get("line"),
    text: get("text"),
    quiet: get("quiet"),
    accent: get("accent"),
    alarm: get("alarm"),
  };
}

/** @typedef {ReturnType<typeof palette>} Palette */
