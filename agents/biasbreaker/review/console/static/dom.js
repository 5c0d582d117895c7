// Builds the page. Every string becomes a text node, so people's text is never read as markup.

// Control characters and direction overrides could make a text read as something that it is not.
const UNSEEN = /[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;
const drawn = new WeakMap();
let toastTimer;

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = document.createElement(tag);
  for (const [name, value] of Object.entries(properties ?? {})) {
    if (name.startsWith("on") || name === "value" || name === "checked") made[name] = value;
    else if (value !== false && value != null) made.setAttribute(name, value);
  }
  made.append(...nodes(children));
  return made;
}

export function fill(parent, ...children) {
  parent.replaceChildren(...nodes(children));
}

function nodes(children) {
  const spelt = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return children
    .flat(Infinity)
    .filter((child) => child)
    .map((child) => (child instanceof Node ? child : String(child).replace(UNSEEN, spelt)));
}

/** Redraws only when `data` has changed, and keeps the focus, so that live updates do not disturb a reader. */
export function draw(parent, data, build) {
  const signature = JSON.stringify(data);
  if (drawn.get(parent) === signature) return;
  drawn.set(parent, signature);
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.focus;
  fill(parent, build());
  if (focused) parent.querySelector(`[data-focus="${CSS.escape(focused)}"]`)?.focus({ preventScroll: true });
}

export function toast(text) {
  fill(byId("toast"), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(byId("toast")), 5000);
}
