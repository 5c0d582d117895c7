// The product's terms, in a reviewer's words.

export const OUTCOMES = {
  open: "being repaired",
  escalated: "waiting",
  repaired: "repaired",
  approved: "approved",
  replaced: "replaced",
  rejected: "rejected",
  dropped: "never released",
};

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const plain = (name) => name.replaceAll("_", " ");
export const sentence = (text) => `${text.charAt(0).toUpperCase()}${text.slice(1).replace(/\.$/, "")}.`;
export const moment = (seconds) => new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const agent = ({ node, version }) => (version ? `${node} (version ${version})` : node);

export function outcome({ outcome, released }) {
  return released && outcome === "approved" ? "acknowledged" : OUTCOMES[outcome];
}

export function masked(removed) {
  const kinds = Object.entries(removed).map(([axis, count]) => `${plain(axis)} (${number(count)})`);
  return kinds.length ? `masked ${kinds.join(", ")}` : "nothing was found to mask";
}

export function age(seconds) {
  const minutes = Math.max(0, Date.now() / 1000 - seconds) / 60;
  if (minutes < 1) return "just now";
  if (minutes < 60) return `${Math.floor(minutes)} min ago`;
  return minutes < 2880 ? `${Math.floor(minutes / 60)} h ago` : `${Math.floor(minutes / 1440)} days ago`;
}

export function swaps(list) {
  const one = ([axis, group, twin]) =>
    plain(twin ? `${axis}: against ${twin}` : group ? `${axis}: ${group}` : axis);
  return list.map(one).join(", ") || "held without a comparison";
}
