// Create elements and format numbers. A child that is a string becomes text, never markup.

/** `selector` is `tag.class.class`, and the tag defaults to `div`. Falsy children are skipped. */
export function createElement(selector, properties = {}, ...children) {
  const [tag, ...classNames] = selector.split(".");
  const { style, ...otherProperties } = /** @type {any} */ (properties);
  const element = Object.assign(document.createElement(tag || "div"), otherProperties);
  element.classList.add(...classNames);
  for (const [name, value] of Object.entries(style ?? {})) element.style.setProperty(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export function createSvgElement(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

export function createButton(text, shortcut, onclick, classSelector = "") {
  const keyCap = shortcut && createElement("kbd", {}, shortcut);
  return createElement(`button${classSelector}`, { type: "button", onclick }, text, keyCap);
}

export function createHint(text) {
  return createElement("p.hint", {}, text);
}

export function createToolbar(...children) {
  return createElement(".toolbar", {}, ...children);
}

/** Format `seconds` as m:ss or h:mm:ss. */
export function formatTime(seconds, decimals = 1) {
  const rounded = Number(seconds.toFixed(decimals));
  const secondsText = (rounded % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const [hours, minutes] = [Math.floor(rounded / 3600), Math.floor(rounded / 60) % 60];
  const minutesText = hours ? `${hours}:${String(minutes).padStart(2, "0")}` : minutes;
  return `${minutesText}:${secondsText}`;
}

/** Format `probability` as a percentage of at most 99. */
export function formatConfidence(probability) {
  return `${Math.min(99, Math.round(100 * probability))}%`;
}

export function clamp(value, min, max) {
  return Math.max(min, Math.min(max, value));
}
