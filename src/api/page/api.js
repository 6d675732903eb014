// Gives commands to the member that served the page: the public ones as they are, and any through
// the API once there is a token. The token stays in this tab, and is gone when that is closed.

const PATIENCE_MS = 15000, TOKEN = "qsm-token";
const UNCHANGED_MS = 10000, LOOK_MS = 200, REST_FACTOR = 10;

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

// Runs 'work' again and again while the page is in sight, and returns a function that runs it now.
// With 'markOf', an open page keeps no member busy: the work is repeated more seldom if it is slow,
// and while that function gives the same as before.
export function repeat(work, periodMs, markOf = null) {
  let timer, turn = 0, began = 0, mark;
  function runIfDue() {
    if (markOf && markOf() === mark && performance.now() - began < UNCHANGED_MS) timer = setTimeout(runIfDue, LOOK_MS);
    else run();
  }
  async function run() {
    const mine = ++turn;
    clearTimeout(timer);
    if (document.hidden) return;
    [began, mark] = [performance.now(), markOf?.()];
    try {
      await work(() => mine === turn);
    } finally {
      const restMs = markOf ? Math.min((performance.now() - began) * REST_FACTOR, UNCHANGED_MS) : 0;
      if (mine === turn) timer = setTimeout(runIfDue, Math.max(periodMs, restMs));
    }
  }
  document.addEventListener("visibilitychange", run);
  return run;
}
