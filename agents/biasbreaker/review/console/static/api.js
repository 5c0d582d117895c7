// Talks to the server. The token is kept for this tab alone, and no other site or port can read or send it.

const KEY = "biasbreaker-token";

export class SignedOut extends Error {}

export const session = {
  get token() {
    return sessionStorage.getItem(KEY);
  },
  set token(token) {
    if (token) sessionStorage.setItem(KEY, token);
    else sessionStorage.removeItem(KEY);
  },
};

export async function send(name, body = {}) {
  const headers = { "Content-Type": "application/json", "X-Biasbreaker-Console": "1" };
  if (session.token) headers.Authorization = `Bearer ${encodeURI(session.token)}`;
  let response;
  try {
    response = await fetch(`api/${name}`, { method: "POST", headers, body: JSON.stringify(body) });
  } catch {
    throw new Error("The console's server does not answer.");
  }
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: `The server answered ${response.status}.` }));
  throw new (response.status === 401 ? SignedOut : Error)(error);
}

export const ask = async (name, body) => (await send(name, body)).json();

export function* batches(items, size = 200) {
  for (let at = 0; at < items.length; at += size) yield items.slice(at, at + size);
}
