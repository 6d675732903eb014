// Gives commands to the member that served the page: the public ones as they are, and any through
// the API once there is a token. The token stays in this tab, and is gone when that is closed.

const PATIENCE_MS = 15000, TOKEN = "qsm-token";

// The member has answered, and said no. Any other error means that it has not answered.
export class Refusal extends Error {}

export class NeedsToken extends Refusal {}

export const isSignedIn = () => sessionStorage.getItem(TOKEN) !== null;

export function signOut() {
  sessionStorage.removeItem(TOKEN);
}

export async function signIn(token) {
  await send("status", {}, token);
  sessionStorage.setItem(TOKEN, token);
}

function toQuery({ filters = [], ...rest }) {
  const pairs = filters.map((filter) => filter.split(/=(.*)/s, 2));
  return new URLSearchParams([...pairs, ...Object.entries(rest)]);
}

async function send(command, args, token) {
  const path = command.replace(" ", "/"), signal = /** @type {any} */ (AbortSignal).timeout(PATIENCE_MS);
  const response = await (token === null ? fetch(`api/${path}?${toQuery(args)}`, { signal }) :
    fetch(`api/v1/${path}`, { signal, method: "POST", body: JSON.stringify(args),
      headers: { Authorization: `Bearer ${token}` } }));
  if (response.ok) return response.json();
  const isJson = response.headers.get("Content-Type") === "application/json";
  if (!isJson && response.status >= 500) throw new Error(response.statusText); // From a proxy.
  const reason = isJson ? (await response.json()).error : await response.text();
  throw new ([401, 429].includes(response.status) ? NeedsToken : Refusal)(reason);
}

// A filter is FIELD=VALUE, or find=TEXT.
export async function ask(command, args = {}) {
  const token = sessionStorage.getItem(TOKEN);
  try {
    return await send(command, args, token);
  } catch (error) {
    if (!(error instanceof NeedsToken) || token === null) throw error;
    if (sessionStorage.getItem(TOKEN) === token) signOut(); // It has expired, or been revoked.
    return ask(command, args);
  }
}

// For a command that is not public.
export async function askWithToken(command, args = {}) {
  if (isSignedIn()) {
    try {
      return await ask(command, args);
    } catch (error) {
      if (isSignedIn()) throw error;
    }
  }
  throw new NeedsToken();
}

// Runs 'work' again and again while the page is in sight. What is slow is repeated more seldom, so
// that an open page never keeps a member busy. Returns a function that runs it now.
export function repeat(work, periodMs, restFactor = 10) {
  let timer, turn = 0;
  async function run() {
    const mine = ++turn, began = performance.now();
    clearTimeout(timer);
    if (document.hidden) return;
    try {
      await work(() => mine === turn);
    } finally {
      const restMs = Math.min((performance.now() - began) * restFactor, PATIENCE_MS);
      if (mine === turn) timer = setTimeout(run, Math.max(periodMs, restMs));
    }
  }
  document.addEventListener("visibilitychange", run);
  return run;
}
